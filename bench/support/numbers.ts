export const range = (length) => [...Array(length).keys()];

export const percentile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
export const median = (values) => percentile(values, 0.5);

export const megabytes = (bytes) => bytes / 1e6;

/** Three significant digits. */
export const short = (value) => Number(value.toPrecision(3)).toLocaleString('en-US');

/** Resolves to the milliseconds that `work` took. */
export async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Calls `work` with 0 to `count - 1`, `workers` at a time. */
export async function repeat(count, workers, work) {
  let next = 0;
  await Promise.all(
    range(workers).map(async () => {
      while (next < count) await work(next++);
    }),
  );
}
