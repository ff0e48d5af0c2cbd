import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { binaries } from '../../hack/control-plane/index.js';
import { connect, requireKubeConfig } from '../../src/kube/kubeconfig/connect.js';
import { systemClock } from '../../src/common/clock.js';
import { foreignCertificate } from '../support/backend.js';
import { connectProxy, recordingServer } from '../support/https.js';
import { webhookset } from '../support/replica.js';

const EXEC = 'client.authentication.k8s.io/v1';
// Its token shows what it was given.
const PLUGIN = `#!/bin/sh
[ -z "$PROMPT" ] || echo "$PROMPT" >&2
info=$(printf %s "$KUBERNETES_EXEC_INFO" | base64 | tr -d '\\n')
echo '{"apiVersion":"${EXEC}","kind":"ExecCredential","status":{"token":"'"$1,$WORD,$info"'"}}'
`;

describe('a kubeconfig', () => {
  let folder, server, proxy, kubectl;
  before(async () => {
    folder = await mkdtemp(join(tmpdir(), 'kubeconfig-'));
    kubectl = join(await binaries(), 'kubectl');
    server = await recordingServer(['127.0.0.1', 'api.example.com']);
    proxy = await connectProxy(server.port);
    const client = await foreignCertificate(['client']);
    const files = { token: 'filed\n', 'ca.crt': server.ca, 'tls.crt': client.cert, 'tls.key': client.key };
    await mkdir(join(folder, 'files'));
    for (const [name, text] of Object.entries({ ...files, plugin: PLUGIN }))
      await writeFile(join(folder, 'files', name), text, { mode: 0o700 });
  });
  after(async () => {
    server.close();
    proxy.close();
    await rm(folder, { recursive: true });
  });

  async function write({ cluster = {}, user }) {
    const file = join(folder, 'config');
    const defaults = { server: `https://127.0.0.1:${server.port}`, 'certificate-authority': 'files/ca.crt' };
    const config = {
      'current-context': 'x',
      contexts: [{ name: 'x', context: { cluster: 'c', user: user && 'u' } }],
      clusters: [{ name: 'c', cluster: { ...defaults, ...cluster } }],
      users: [{ name: 'u', user }],
    };
    await writeFile(file, JSON.stringify(config));
    return file;
  }

  /** What the server and the proxy see of one request. */
  async function observe(send) {
    const tunnels = proxy.requests.length;
    let seen;
    server.answer = ({ url, headersDistinct, socket }, response) => {
      const { authorization: [authorization] = [] } = headersDistinct;
      const [token, info] = authorization?.split(/,(?=[^,]*$)/) ?? [];
      seen = {
        path: url.replace(/\?.*/, ''),
        token,
        info: info && JSON.parse(atob(info)),
        impersonation: Object.entries(headersDistinct)
          .filter(([name]) => name.startsWith('impersonate-'))
          .sort(),
        servername: socket.servername,
        certificate: socket.getPeerCertificate().fingerprint,
        tunnels: proxy.requests
          .slice(tunnels)
          .map(({ url, headers }) => [url, headers['proxy-authorization']]),
      };
      response.end('{}');
    };
    await send();
    return seen;
  }

  const token = { token: 'inline' };
  const exec = { apiVersion: EXEC, command: './files/plugin', args: ['arg'], interactiveMode: 'IfAvailable' };
  // This machine, by an address that is not exempt from proxies as loopback is.
  const remote = () => ({ server: `https://0.0.0.0:${server.port}`, 'tls-server-name': 'api.example.com' });
  const via = (prefix = 'http://') => `${prefix}127.0.0.1:${proxy.port}`;

  for (const [what, setUp] of Object.entries({
    'a relative tokenFile': () => ({ user: { tokenFile: 'files/token' } }),
    'a token and a tokenFile': () => ({ user: { ...token, tokenFile: 'files/token' } }),
    'a token and a missing tokenFile': () => ({ user: { ...token, tokenFile: 'files/missing' } }),
    'a client certificate': () => ({
      user: { 'client-certificate': 'files/tls.crt', 'client-key': 'files/tls.key' },
    }),
    impersonation: () => ({
      user: {
        ...token,
        as: 'zoë',
        'as-uid': '7',
        'as-groups': ['a', 'b'],
        'as-user-extra': { 'example.com/scope': ['x', 'y'] },
      },
    }),
    "the server's own certificate as its CA": () => ({
      user: token,
      cluster: { 'certificate-authority': undefined, 'certificate-authority-data': btoa(server.cert) },
    }),
    'a relative exec plugin': () => ({ user: { exec: { ...exec, env: [{ name: 'WORD', value: 'own' }] } } }),
    'an exec plugin that wants the cluster': () => ({
      user: { exec: { ...exec, provideClusterInfo: true } },
      cluster: {
        ...remote(),
        extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { a: 1 } }],
      },
      env: { WORD: 'inherited' },
    }),
    'a token beside an exec plugin': () => ({ user: { ...token, exec: { ...exec, command: './missing' } } }),
    HTTPS_PROXY: () => ({ user: token, cluster: remote(), env: { HTTPS_PROXY: via('http://me:p%40ss@') } }),
    'https_proxy without a scheme': () => ({ user: token, cluster: remote(), env: { https_proxy: via('') } }),
    NO_PROXY: () => ({
      user: token,
      cluster: remote(),
      env: { HTTPS_PROXY: via(), NO_PROXY: 'a, 0.0.0.0/8' },
    }),
    'HTTPS_PROXY and a server on loopback': () => ({ user: token, env: { HTTPS_PROXY: via() } }),
    'proxy-url and NO_PROXY': () => ({
      user: token,
      cluster: { 'proxy-url': via() },
      env: { NO_PROXY: '*' },
    }),
  })) {
    it(`with ${what} sends what kubectl sends`, async () => {
      const file = await write(setUp());
      const env = { PATH: process.env.PATH, HOME: folder, ...setUp().env };
      const expected = await observe(() =>
        promisify(execFile)(kubectl, [`--kubeconfig=${file}`, 'get', '--raw=/probe'], { env }),
      );
      const client = connect(requireKubeConfig(file, env), systemClock);
      const actual = await observe(() =>
        client.send({ path: '/probe' }).finally(() => client.transport.close()),
      );
      expect(actual).to.eql(expected).and.include({ path: '/probe' });
    });
  }

  it("with no user still trusts the cluster's CA", async () => {
    const client = connect(requireKubeConfig(await write({}), {}), systemClock);
    expect(await client.send({ path: '/probe' }).finally(() => client.transport.close())).to.eql({});
  });

  it("shows an exec plugin's prompt, runs it once, and `status` waits out a 429", async () => {
    const file = await write({ user: { exec } });
    let answers = 0;
    server.answer = (_, response) => {
      if (answers++ === 0) response.writeHead(429, { 'retry-after': '1' });
      response.end('{"items":[],"metadata":{"resourceVersion":"1"}}');
    };
    const { stderr } = await webhookset(['status', `--kubeconfig=${file}`], {
      env: { PROMPT: 'Enter code 1234' },
    });
    expect(stderr.match(/Enter code 1234/g)).to.have.length(1);
    expect(stderr).not.to.include('error');
    expect(answers).to.be.above(1);
  });
});
