import { isError, printDiagnostic } from '../../manifests/diagnostic.js';
import { printable } from '../../common/terminal.js';
import { failuresIn, type TestReport, type CaseResult } from '../../tools/test/report.js';
import { placeOf } from './test.js';

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

/** XML has no way to write most control characters, a lone surrogate, U+FFFE or U+FFFF. */
const escaped = (text: string): string =>
  printable(text)
    .replace(/[\p{Cs}\ufffe\uffff]/gu, '\ufffd')
    .replace(/[&<>"]/g, (character) => ENTITIES[character] ?? '');

type Attributes = Record<string, string | number | undefined>;

function element(name: string, attributes: Attributes, content = ''): string {
  const written = Object.entries(attributes).map(
    ([key, value]) => ` ${key}="${escaped(String(value)).replaceAll('\n', '&#10;')}"`,
  );
  return `<${name}${written.join('')}${content ? `>${content}</${name}>` : '/>'}`;
}

const nested = (elements: string[]): string => `\n${elements.join('\n')}\n`;

function testCase(result: CaseResult): string {
  const {
    name,
    diff,
    seconds,
    position: { file, line },
  } = result;
  const details = escaped([placeOf(result), ...diff].join('\n'));
  const failure =
    diff.length > 0 ? element('failure', { message: diff.slice(0, 2).join('\n') }, details) : '';
  return element('testcase', { name, classname: file, file, line, time: seconds.toFixed(3) }, failure);
}

/** A problem is a test case with an error, so that a suite which never ran does not show as green. */
export function printJunit(report: TestReport): string {
  const errors = report.problems.filter(isError).map((problem) => {
    const error = element('error', { message: problem.message }, escaped(printDiagnostic(problem)));
    return element('testcase', { name: 'the suite', classname: problem.file ?? 'webhookset' }, error);
  });
  const notes = report.unreached.map((webhook) => `no case reached the webhook ${webhook}`).join('\n');
  const cases = [...report.results.map(testCase), ...errors];
  const counts = { tests: cases.length, failures: failuresIn(report).length, errors: errors.length };
  const content = nested([...cases, element('system-out', {}, escaped(notes))]);
  const suite = element('testsuite', { name: 'webhookset', ...counts }, content);
  return `<?xml version="1.0" encoding="UTF-8"?>\n${element('testsuites', counts, nested([suite]))}\n`;
}
