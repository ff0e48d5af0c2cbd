/** The samples of a Prometheus text scrape. Label values keep their escapes. */
export const samplesOf = (scrape) =>
  [...scrape.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => ({
    name,
    labels: Object.fromEntries(
      [...labels.matchAll(/(\w+)="((?:\\.|[^"\\])*)"/g)].map(([, key, text]) => [key, text]),
    ),
    value: Number(value),
  }));

export const having = (samples, metric, wanted = {}) =>
  samples.filter(
    ({ name, labels }) =>
      name === metric && Object.entries(wanted).every(([key, value]) => labels[key] === value),
  );
