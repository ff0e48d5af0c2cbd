// Ties the lines of a built module to its author's files. A source map would be larger than the module, which has
// to fit in a set, so this keeps only lines. Each comment has a file and its runs: `//# lines "a.ts" 5+3=20` says that
// three lines from the module's 5th are those from the file's 20th.

export interface SourceLine {
  file: string;
  line: number;
}

/** `count` lines of the module from `start` on, which are those of a file from `line` on. */
interface Run {
  start: number;
  count: number;
  line: number;
}

const COMMENT = /^\/\/# lines (".*")((?: \d+\+\d+=\d+)+)\r?$/gm;
// `flux envsubst` cannot read a line of 64 KiB.
const RUNS_PER_COMMENT = 500;

/** `origins` has an item for each line of the module. */
export function printLines(origins: (SourceLine | undefined)[]): string {
  const files = new Map<string, Run[]>();
  for (const [index, origin] of origins.entries()) {
    if (!origin) continue;
    const runs = files.get(origin.file) ?? [];
    files.set(origin.file, runs);
    const [last, start] = [runs.at(-1), index + 1];
    if (last && last.start + last.count === start && last.line + last.count === origin.line) last.count++;
    else runs.push({ start, count: 1, line: origin.line });
  }
  let comments = '';
  for (const [file, runs] of files) {
    // Flux would substitute at a `$`, and JavaScript ends a comment at the other two.
    const name = JSON.stringify(file).replace(
      /[$\u2028\u2029]/g,
      (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
    const texts = runs.map(({ start, count, line }) => `${start}+${count}=${line}`);
    while (texts.length > 0) comments += `//# lines ${name} ${texts.splice(0, RUNS_PER_COMMENT).join(' ')}\n`;
  }
  return comments;
}

const runsIn = (code: string): (Run & SourceLine)[] =>
  [...code.matchAll(COMMENT)].flatMap(([, file = '', runs = '']) =>
    runs
      .trim()
      .split(' ')
      .map((run) => {
        const [start = 0, count = 0, line = 0] = run.split(/[+=]/).map(Number);
        return { file: file.slice(1, -1), start, count, line };
      }),
  );

/** Makes this thread's stack traces name the author's files where they would name the module at `url`. */
export function traceToSource(url: string, code: string): void {
  const runs = runsIn(code);
  if (runs.length === 0) return;
  const describe = (site: NodeJS.CallSite): string => {
    const [line, text] = [site.getLineNumber() ?? 0, (site as { toString(): string }).toString()];
    const run =
      site.getScriptNameOrSourceURL() === url &&
      runs.find(({ start, count }) => line >= start && line < start + count);
    if (!run) return text;
    return text.replace(
      `${url}:${line}:${site.getColumnNumber()}`,
      () => `${run.file}:${run.line + line - run.start}`,
    );
  };
  Error.prepareStackTrace = (error, sites) =>
    [Error.prototype.toString.call(error), ...sites.map(describe)].join('\n    at ');
}
