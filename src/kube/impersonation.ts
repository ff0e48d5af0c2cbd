export interface Impersonated {
  user: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

export function impersonationHeaders({
  user,
  uid,
  groups = [],
  extra = {},
}: Impersonated): Record<string, string[]> {
  const headers: [string, string[]][] = [
    ['User', [user]],
    ['Uid', uid ? [uid] : []],
    ['Group', groups],
    ...Object.entries(extra).map(([key, values]): [string, string[]] => [
      `Extra-${encodeURIComponent(key)}`,
      values,
    ]),
  ];
  // The API server reads a header as UTF-8, and Node writes it as Latin-1.
  const asBytes = (value: string): string => Buffer.from(value).toString('latin1');
  return Object.fromEntries(headers.map(([name, values]) => [`Impersonate-${name}`, values.map(asBytes)]));
}
