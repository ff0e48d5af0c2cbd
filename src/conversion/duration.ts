import type { Json } from '../common/json.js';

// Durations as Go's time package reads and prints them, which is what metav1.Duration uses.

const SECOND = 1e9;
/** In nanoseconds. Go reads both the micro sign and the Greek letter. */
const UNITS = new Map([
  ['ns', 1],
  ['us', 1e3],
  ['\u00b5s', 1e3],
  ['\u03bcs', 1e3],
  ['ms', 1e6],
  ['s', SECOND],
  ['m', 60 * SECOND],
  ['h', 3600 * SECOND],
]);
const TERM = /(?=\.?\d)(\d*)(?:\.(\d*))?([nu\u00b5\u03bcm]?s|m|h)/y;

/** A duration is an int64 of nanoseconds. A double holds that only as whole seconds and the rest. */
const [MAX_SECONDS, MAX_NANOS] = [9_223_372_036, 854_775_807];
const overflows = (seconds: number, nanos: number, negative: boolean): boolean =>
  seconds > MAX_SECONDS || (seconds === MAX_SECONDS && nanos > MAX_NANOS + Number(negative));

/** Go takes the digits that fit in 63 bits, multiplies in floating point, and drops what is less than a nanosecond. */
function fractionOf(unit: number, fraction: string): number {
  let digits = fraction.slice(0, Math.max(fraction.search(/[^0]/), 0) + 19);
  if (Number(digits) > 2 ** 63) digits = digits.slice(0, -1);
  return Math.trunc(Number(digits) * (unit / Number(`1e${digits.length}`)));
}

/** `"1m30s"` is 90. Undefined for what Go would refuse. */
export function durationToSeconds(text: Json): Json | undefined {
  if (typeof text !== 'string') return undefined;
  const negative = text[0] === '-';
  TERM.lastIndex = negative || text[0] === '+' ? 1 : 0;
  if (text.length === TERM.lastIndex + 1 && text.endsWith('0')) return 0;
  let seconds = 0;
  let nanos = 0;
  do {
    const term = TERM.exec(text);
    if (!term) return undefined;
    const whole = term[1] as string;
    const unit = UNITS.get(term[3] as string) as number;
    if (unit >= SECOND) {
      seconds += Number(whole) * (unit / SECOND);
    } else {
      const places = Math.round(Math.log10(SECOND / unit));
      seconds += Number(whole.slice(0, -places));
      nanos += Number(whole.slice(-places)) * unit;
    }
    if (term[2]) nanos += fractionOf(unit, term[2]);
    const carry = Math.floor(nanos / SECOND);
    seconds += carry;
    nanos -= carry * SECOND;
  } while (TERM.lastIndex < text.length);
  if (overflows(seconds, nanos, negative)) return undefined;
  const total = nanos === 0 ? seconds : Number(`${seconds}.${String(nanos).padStart(9, '0')}`);
  // Subtracting from zero never gives -0.
  return negative ? 0 - total : total;
}

/** 3600 is `"1h0m0s"`. Undefined for what is too long, or no whole number of nanoseconds. */
export function secondsToDuration(value: Json): Json | undefined {
  if (typeof value !== 'number') return undefined;
  if (value === 0) return '0s';
  const sign = value < 0 ? '-' : '';
  const total = Math.abs(value);
  if (total < 1) {
    const nanos = Math.round(total * SECOND);
    if (nanos / SECOND !== total) return undefined;
    const unit = nanos < 1e3 ? 'ns' : nanos < 1e6 ? '\u00b5s' : 'ms';
    return `${sign}${nanos / (UNITS.get(unit) as number)}${unit}`;
  }
  const seconds = Math.floor(total);
  const fraction = seconds === total ? '' : String(total).slice(String(seconds).length);
  if (fraction.length > 10 || overflows(seconds, Number(fraction) * SECOND, value < 0)) return undefined;
  const hours = seconds >= 3600 ? `${Math.floor(seconds / 3600)}h` : '';
  const minutes = seconds >= 60 ? `${Math.floor(seconds / 60) % 60}m` : '';
  return `${sign}${hours}${minutes}${seconds % 60}${fraction}s`;
}
