import type { Json } from '../common/json.js';

// Quantities as apimachinery's resource package reads and prints them.

const BINARY = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
/** Powers of 1000, from 10^-9. */
const DECIMAL = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const NANO = -9;
/** What each suffix multiplies by: a power of 2, and a power of 10. */
const SUFFIXES = new Map<string, { factor: number; exponent: number }>([
  ...BINARY.map((suffix, index) => [suffix, { factor: 1024 ** index, exponent: 0 }] as const),
  ...DECIMAL.map((suffix, index) => [suffix, { factor: 1, exponent: NANO + 3 * index }] as const),
]);
const NUMBER = /[-+]?(?:\d+\.?\d*|\.\d+)/y;
const EXPONENT = /^[eE][-+]?\d{1,3}$/;
/** Arithmetic on longer text would cost more than reading it. */
const MAX_LENGTH = 100;

const isNumber = (value: Json): value is number | bigint =>
  typeof value === 'number' || typeof value === 'bigint';

/** `"1Gi"` is 1073741824, and `"500m"` is 0.5. Undefined for what is no quantity, or is beyond an int64. */
export function quantityToNumber(value: Json): Json | undefined {
  // A CRD's quantity is an integer or a string.
  if (isNumber(value)) return value;
  NUMBER.lastIndex = 0;
  if (typeof value !== 'string' || value.length > MAX_LENGTH || !NUMBER.test(value)) return undefined;
  const number = value.slice(0, NUMBER.lastIndex);
  const suffix = value.slice(number.length);
  const unit =
    SUFFIXES.get(suffix) ?? (EXPONENT.test(suffix) && { factor: 1, exponent: Number(suffix.slice(1)) });
  if (!unit) return undefined;
  const { factor, exponent } = unit;
  if (exponent >= 0 && !number.includes('.')) {
    const product = Number(number) * (exponent > 0 ? 10 ** exponent : factor);
    // Adding zero turns -0 into 0.
    if (Number.isSafeInteger(product)) return product + 0;
  }
  const [whole = '', fraction = ''] = number.replace(/^[-+]/, '').split('.');
  return exactly(number[0] === '-', BigInt(whole + fraction) * BigInt(factor), exponent - fraction.length);
}

function exactly(negative: boolean, digits: bigint, exponent: number): Json | undefined {
  const scale = 10n ** BigInt(Math.abs(exponent - NANO));
  // Kubernetes rounds what is finer than a billionth away from zero.
  const nanos = exponent >= NANO ? digits * scale : (digits + scale - 1n) / scale;
  const signed = negative ? -nanos : nanos;
  const whole = signed / 1_000_000_000n;
  const safe = Number.isSafeInteger(Number(whole));
  if (whole * 1_000_000_000n === signed) {
    if (safe) return Number(whole);
    return BigInt.asIntN(64, whole) === whole ? whole : undefined;
  }
  const number = Number(`${signed}e${NANO}`);
  // A double that has lost the fraction would pass for an integer.
  return Number.isInteger(number) ? undefined : number;
}

/** The shorter of a number's two canonical forms: `"1Gi"`, but `"1G"`. Undefined where it is finer than a billionth. */
export function numberToQuantity(value: Json): Json | undefined {
  if (!isNumber(value)) return undefined;
  if (value === 0) return '0';
  if (typeof value === 'number' && !Number.isSafeInteger(value)) {
    const [mantissa = '', power] = value.toExponential().split('e');
    const [whole = '', fraction = ''] = mantissa.split('.');
    return decimalForm(whole + fraction, Number(power) - fraction.length);
  }
  const binary = binaryForm(value);
  // Only a suffix can make the decimal form the shorter.
  if (binary && typeof value === 'number' && !Number.isInteger(value / 1000)) return binary;
  const decimal = decimalForm(String(value), 0);
  return binary && binary.length <= (decimal?.length ?? Infinity) ? binary : decimal;
}

/** Undefined unless the value is a whole multiple of a binary suffix, such as Ki. */
function binaryForm(value: number | bigint): string | undefined {
  // Without its last ten bits, an int64 fits a double.
  if (typeof value === 'bigint' && (value % 1024n !== 0n || BigInt.asIntN(64, value) !== value))
    return undefined;
  let count = Number(value);
  let unit = 0;
  for (; unit < BINARY.length - 1 && Number.isInteger(count / 1024); unit++) count /= 1024;
  return unit > 0 ? `${count}${BINARY[unit]}` : undefined;
}

/** With the largest suffix that leaves no fraction. */
function decimalForm(digits: string, exponent: number): string | undefined {
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  const above = exponent + digits.length - end - NANO;
  const suffix = DECIMAL[Math.floor(above / 3)];
  return suffix === undefined ? undefined : digits.slice(0, end) + '0'.repeat(above % 3) + suffix;
}
