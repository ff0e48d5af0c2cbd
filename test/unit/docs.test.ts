import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect } from 'chai';
import { ROOT } from '../../hack/control-plane/index.js';
import { REASONS } from '../../src/api/reasons.js';
import { PAGES } from '../support/docs.js';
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
    for (const flag of flags)
      expect(read('docs/operations.md') + read('docs/plugins.md')).to.include(`\`${flag}`);
  });

  it('lists every page in the README', () => {
    for (const page of PAGES.filter((page) => page !== 'README.md'))
      expect(read('README.md')).to.include(`(${page})`);
  });

  it('links only to files and headings that exist', () => {
    const anchors = (file) =>
      [...readFileSync(file, 'utf8').matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
        heading
          .toLowerCase()
          .replace(/[^\w\- ]/g, '')
          .replaceAll(' ', '-'),
      );
    for (const page of PAGES) {
      for (const [link, path, anchor] of read(page).matchAll(/\]\((?!https:)([^)#\s]*)(?:#([^)]+))?\)/g)) {
        const file = path ? resolve(ROOT, dirname(page), path) : join(ROOT, page);
        expect(existsSync(file), `${page} ${link}`).to.equal(true);
        if (anchor) expect(anchors(file), `${page} ${link}`).to.include(anchor);
      }
    }
  });
});
