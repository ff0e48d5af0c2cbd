import fs from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { mock } from 'node:test';
import { expect } from 'chai';
import { connect, findKubeConfig } from '../../../src/kube/kubeconfig/connect.js';
import { inClusterConfig } from '../../../src/kube/kubeconfig/config.js';
import { ExecPlugin } from '../../../src/kube/kubeconfig/exec.js';
import { proxyFor } from '../../../src/kube/kubeconfig/proxy.js';
import { systemClock } from '../../../src/common/clock.js';
import { rejection } from '../../support/wait.js';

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
  windows: `\uFEFF# saved by hand\r\n${configOf('https://w')}\r\n---\r\n`,
  utf16: Buffer.from(`\uFEFF${configOf('https://w')}`, 'utf16le'),
  unfinished: JSON.stringify({ contexts: [{ name: 'typo', context: { cluster: '', user: '' } }] }),
};

describe("a pod's token", () => {
  afterEach(() => mock.restoreAll());

  it('is read afresh, however little time the system clock shows to have passed', async () => {
    const config = inClusterConfig();
    for (const token of ['first', 'second']) {
      mock.method(fs, 'readFileSync', () => Buffer.from(token));
      const options = {};
      await config.applyToHTTPSOptions(options);
      mock.restoreAll();
      expect(options.headers.Authorization).to.equal(`Bearer ${token}`);
    }
  });
});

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

  it('reads a file with a byte order mark, CRLF and a last empty document, and names another encoding', () => {
    expect(serverOf('windows')).to.equal('https://w');
    expect(() => serverOf('utf16')).to.throw(/cannot read kubeconfig .*utf-8/);
  });

  it('names the file when there is no other', () => {
    expect(() => serverOf('missing')).to.throw(/cannot read kubeconfig .*missing/);
  });
});

describe('NO_PROXY', () => {
  for (const [NO_PROXY, host, direct] of [
    ['', 'api.example.com', false],
    ['', 'localhost', true],
    ['', '[::1]', true],
    ['*', 'api.example.com', true],
    ['other, Example.com', 'api.example.com', true],
    ['example.com', 'example.com', true],
    ['example.com', 'notexample.com', false],
    ['.example.com', 'example.com', false],
    ['*.example.com', 'api.example.com', true],
    ['example.com:443', 'example.com', true],
    ['example.com:443', 'example.com:6443', false],
    ['10.0.0.0/8', '10.1.2.3:6443', true],
    ['10.0.0.0/8,10.0.0.0/99,2.3', '11.1.2.3', false],
    ['10.1.2.3:6443', '10.1.2.3:6443', true],
    ['fd00::/8', '[fd00::1]', true],
    ['[fd00::1]:443', '[fd00::1]', true],
  ]) {
    it(`"${NO_PROXY}" ${direct ? 'exempts' : 'does not exempt'} ${host}`, () => {
      const proxy = proxyFor(`https://${host}`, undefined, { NO_PROXY, HTTPS_PROXY: 'proxy:3128' });
      expect(proxy).to.equal(direct ? undefined : 'http://proxy:3128');
    });
  }

  it('refuses a proxy that is no URL, and does not quote it', () => {
    expect(() => proxyFor('https://a', undefined, { HTTPS_PROXY: 'ftp://me:secret@b' })).to.throw(
      /^HTTPS_PROXY must be an http, https or socks5 URL$/,
    );
  });
});

describe('an exec plugin', () => {
  const shell = (script, more = {}) =>
    new ExecPlugin({ command: '/bin/sh', args: ['-c', script], ...more }, {}, {});
  const printing = (expiry) =>
    shell(`echo '{"status":{"token":"'$$'","expirationTimestamp":${JSON.stringify(expiry)}}}'`);

  it('runs again only once its credential has expired or was refused', async () => {
    const lasting = printing(null);
    const [first, second] = await Promise.all([lasting.credential(), lasting.credential()]);
    expect([second, await lasting.credential()]).to.eql([first, first]);
    lasting.forget();
    expect(await lasting.credential()).not.to.eql(first);
    const expired = printing('2020-01-01T00:00:00Z');
    expect(await expired.credential()).not.to.eql(await expired.credential());
  });

  for (const [plugin, message] of [
    [shell('exit 3'), /failed with status 3$/],
    [shell('echo secret'), /did not print an ExecCredential with a token or a certificate$/],
    [shell('', { command: '/missing', installHint: 'Install\nit.' }), /ENOENT. Install it.$/],
  ]) {
    it(`fails with ${message}`, async () =>
      expect((await rejection(plugin.credential())).message).to.match(message));
  }
});
