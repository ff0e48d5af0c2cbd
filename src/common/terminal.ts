/** Text from files and clusters must not steer the terminal. */
export const printable = (text: string): string =>
  text.replace(/[^\P{Cc}\n]/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`);

/** A line for each text, whatever line breaks it quotes. */
export const printLines = (texts: string[]): string =>
  texts.map((text) => `${printable(text.replaceAll('\n', ' '))}\n`).join('');

export const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? '' : 's'}`;
