import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { expect } from 'chai';
import { ROOT } from '../../hack/control-plane/index.js';
import { REASONS } from '../../src/api/reasons.js';
import { blocksIn, NOT_RUN, PAGES } from '../support/docs.js';
import { webhookset } from '../support/replica.js';

const read = (page) => readFileSync(join(ROOT, page), 'utf8');
const firstColumn = (text) => [...text.matchAll(/^\| `([^`]+)` \|/gm)].map(([, name]) => name);

describe('the manual', () => {
  it('has a row for every condition reason, and for no other', () => {
    expect(firstColumn(read('docs/troubleshooting.md').split('## Reasons')[1])).to.have.members(
      Object.keys(REASONS),
    );
  });

  it('has every flag of the operator', async () => {
    const { stdout } = await webhookset(['run', '--help']);
    const flags = [...stdout.matchAll(/^ {2}(--[a-z-]+)/gm)].map(([, flag]) => flag);
    expect(flags).to.include('--kubeconfig');
    for (const flag of flags) expect(read('docs/cli.md') + read('docs/plugins.md')).to.include(`\`${flag}`);
  });

  it('lists every page in the README and in the index', () => {
    for (const page of PAGES.filter((page) => page !== 'README.md')) {
      expect(read('README.md')).to.include(`(${page})`);
      if (page !== 'docs/README.md') expect(read('docs/README.md')).to.include(`(${basename(page)})`);
    }
  });

  it('has commands only in blocks that a test runs', () => {
    for (const page of PAGES) {
      for (const { language, text } of blocksIn(page)) {
        expect(language, page).to.be.oneOf(['sh', 'console', 'text', 'yaml', 'json', 'ts', 'mermaid']);
        if (language === 'console') expect(text, page).to.match(/^\$ /);
        else if (language !== 'sh') expect(text, page).not.to.match(/^(\$|kubectl|webhookset|helm|make) /m);
      }
    }
  });

  it('excuses no kind of command that it does not have', () => {
    const lines = PAGES.flatMap(blocksIn).flatMap(({ text }) => text.split('\n'));
    for (const [reason, pattern] of Object.entries(NOT_RUN))
      expect(
        lines.some((line) => pattern.test(line)),
        reason,
      ).to.equal(true);
  });

  it("links each of a webhook's fields to a table of its own level", () => {
    const [, table] = /^## spec\.webhooks\[\]\n(.*?)^## /ms.exec(read('docs/api.md'));
    const links = Object.fromEntries(
      [...table.matchAll(/^\| `(\w+)` \|[^|]*\(#specwebhooks(\w+)\)/gm)].map(([, name, to]) => [name, to]),
    );
    expect(links).to.include({ rules: 'rules', namespaceSelector: 'namespaceselector' });
    expect(Object.keys(links).map((name) => name.toLowerCase())).to.include.members(Object.values(links));
  });

  it('links only to files and headings that exist', () => {
    const anchors = (file) =>
      [...readFileSync(file, 'utf8').matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
        heading
          .toLowerCase()
          .replace(/[^\w\- ]/g, '')
          .replaceAll(' ', '-'),
      );
    for (const page of [...PAGES, 'CHANGELOG.md', 'examples/widget-operator/README.md']) {
      for (const [link, path, anchor] of read(page).matchAll(/\]\((?!https:)([^)#\s]*)(?:#([^)]+))?\)/g)) {
        const file = path ? resolve(ROOT, dirname(page), path) : join(ROOT, page);
        expect(existsSync(file), `${page} ${link}`).to.equal(true);
        if (anchor) expect(anchors(file), `${page} ${link}`).to.include(anchor);
      }
    }
  });
});
