import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { expect } from 'chai';
import { connect, findKubeConfig } from '../../../src/cli/kubeconfig.js';
import { systemClock } from '../../../src/common/clock.js';

const configOf = (server) =>
  JSON.stringify({
    'current-context': 'default',
    clusters: [{ name: 'default', cluster: { server } }],
    users: [{ name: 'default', user: {} }],
    contexts: [{ name: 'default', context: { cluster: 'default', user: 'default' } }],
  });
const files = {
  plain: configOf('http://127.0.0.1:8001'),
  a: configOf('https://a'),
  b: configOf('https://b'),
  empty: '',
  unfinished: JSON.stringify({ contexts: [{ name: 'typo', context: { cluster: '', user: '' } }] }),
};

describe('$KUBECONFIG', () => {
  let folder;
  before(async () => {
    folder = await mkdtemp(join(tmpdir(), 'kubeconfig-'));
    for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
  });
  after(() => rm(folder, { recursive: true }));
  const serverOf = (...names) =>
    findKubeConfig(undefined, {
      KUBECONFIG: names.map((name) => join(folder, name)).join(delimiter),
    }).getCurrentCluster().server;

  it('takes each name from the first file that has it', () => {
    expect([serverOf('a', 'b'), serverOf('b', 'a')]).to.eql(['https://a', 'https://b']);
  });

  it('passes over a missing file, an empty one and an unfinished entry', () => {
    expect(serverOf('missing', 'empty', 'unfinished', 'b')).to.equal('https://b');
  });

  it('refuses a server without TLS, such as kubectl proxy', () => {
    const config = findKubeConfig(join(folder, 'plain'), {});
    expect(() => connect(config, systemClock)).to.throw('must be an https:// URL, not http://127.0.0.1:8001');
  });

  it('names the file when there is no other', () => {
    expect(() => serverOf('missing')).to.throw(/cannot read kubeconfig .*missing/);
  });
});
