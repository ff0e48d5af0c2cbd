// YAML as kubectl reads it: 1.1, where `yes` is true, but with Go's numbers, and with dates left as text.
import { Document, type ScalarTag, type Tags } from 'yaml';

const INTEGER = /^([-+]?)(0x[\da-f]+|0o[0-7]+|0b[01]+|\d+)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

function numberOrText(text: string): bigint | number | string {
  const plain = text.replaceAll('_', '');
  const [, sign, digits] = INTEGER.exec(plain) ?? [];
  if (digits) return BigInt(digits.replace(/^0(?=[0-7]+$)/, '0o')) * (sign === '-' ? -1n : 1n);
  return FLOAT.test(plain) && Number.isFinite(Number(plain)) ? Number(plain) : text;
}

// The library's own would take `e2` and `.` for numbers, and `0o14` for text.
const NUMBERS: ScalarTag[] = [
  ...['int', 'float'].map((name) => ({
    tag: `tag:yaml.org,2002:${name}`,
    default: true,
    test: /^[-+]?\.?\d[\w.+-]*$/,
    resolve: numberOrText,
  })),
  {
    tag: 'tag:yaml.org,2002:float',
    default: true,
    test: /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/,
    resolve: (text, refuse) => refuse(`JSON has no number ${text}; for text, put it in quotes`),
  },
];

export const AS_KUBECTL = {
  version: '1.1',
  customTags: (tags: Tags): Tags => [
    ...tags.filter(
      (tag) => typeof tag === 'string' || !/:(int|float|timestamp|omap|pairs|set)$/.test(tag.tag),
    ),
    ...NUMBERS,
  ],
} as const;

/** Quotes every text that kubectl would take for something else. */
export const manifestDocument = (object: object): Document =>
  new Document(object, { version: '1.1', compat: NUMBERS, aliasDuplicateObjects: false });

export const printDocument = (document: Document): string => document.toString({ lineWidth: 0 });

export const printManifest = (object: object): string => printDocument(manifestDocument(object));
