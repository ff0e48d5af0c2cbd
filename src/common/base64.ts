export const toBase64 = (text: string): string => Buffer.from(text).toString('base64');
export const fromBase64 = (data: string | undefined): string => Buffer.from(data ?? '', 'base64').toString();
