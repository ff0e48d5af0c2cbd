import { spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { binaries as repositoryBinaries, ROOT, run } from '../../../hack/control-plane/index.js';
import { binaries, versionIn } from '../../../src/control-plane/binaries.js';
import { PLATFORM } from '../../../src/control-plane/envtest.js';
import { apiServerFlags } from '../../../src/control-plane/flags.js';
import { prepareControlPlane } from '../../../src/control-plane/servers.js';
import { connectProxy, recordingServer } from '../../support/https.js';
import { eventually, rejection } from '../../support/wait.js';

const PROGRAMS = ['etcd', 'kube-apiserver', 'kubectl'];
const VERSIONS = ['1.29.4', '1.30.2', '1.30.10', '1.32.0', '1.34.1', '1.34.0', '1.36.2', '1.37.0-beta.0'];
// It leads to loopback, but is not exempt from a proxy as loopback is.
const REMOTE = '0.0.0.0';

const digest = (algorithm, content) => createHash(algorithm).update(content).digest('hex');
const failure = async (promise) => (await rejection(promise)).message;

describe('control-plane binaries', () => {
  let dir, cache, server, proxy, files, logged;
  const archives = new Map();
  const origin = (host = '127.0.0.1') => `https://${host}:${server.port}`;
  const optionsWith = (env = {}, more = {}) => ({
    env,
    cache,
    index: `${origin()}/index`,
    ca: server.ca,
    log: (line) => logged.push(line),
    ...more,
  });
  const fetchWith = (env, more) => binaries({ programs: PROGRAMS, ...optionsWith(env, more) });
  const versionWith = async (env, more) => versionIn(await fetchWith(env, more));

  async function folderOf(name, programs, output) {
    await mkdir(join(dir, name), { recursive: true });
    for (const program of programs)
      await writeFile(join(dir, name, program), `#!/bin/sh\necho ${output}\n`, { mode: 0o755 });
    return join(dir, name);
  }
  const keep = (version) => folderOf(`cache/kubernetes-${version}/bin`, PROGRAMS, `Kubernetes v${version}`);

  /** As on GitHub, each link redirects. */
  function publish(host, platform = PLATFORM) {
    const releases = {};
    for (const [version, archive] of archives) {
      const entry = { hash: digest('sha512', archive), selfLink: `${origin(host)}/link/${version}` };
      releases[`v${version}`] = { [`envtest-v${version}-${platform}.tar.gz`]: entry };
      files.set(`/link/${version}`, redirect(`/asset/${version}`)).set(`/asset/${version}`, archive);
    }
    files.set('/index', stringify({ releases }));
  }
  const redirect = (location) => (response) => response.writeHead(302, { location }).end();
  const half = (then) => (response) =>
    response.writeHead(200, { 'content-length': 2000 }).write('x'.repeat(1000), () => then(response));
  const asset = (content) => () => files.set('/asset/1.34.1', content);

  before(async () => {
    dir = await mkdtemp(join(tmpdir(), 'binaries-'));
    cache = join(dir, 'cache');
    for (const version of VERSIONS) {
      const folder = await folderOf(
        `${version}/controller-tools/envtest`,
        PROGRAMS,
        `Kubernetes v${version}`,
      );
      if (version === '1.36.2') await writeFile(join(folder, 'etcd'), randomBytes(3_200_000));
      await run('tar', ['-czf', join(dir, 'archive'), '-C', join(dir, version), 'controller-tools/envtest']);
      archives.set(version, await readFile(join(dir, 'archive')));
    }
    server = await recordingServer(['127.0.0.1', REMOTE]);
    server.answer = ({ url }, response) => {
      const file = files.get(url);
      if (typeof file === 'function') return file(response);
      response.statusCode = file ? 200 : 404;
      response.end(file);
    };
    proxy = await connectProxy(server.port);
  });

  beforeEach(async () => {
    await rm(cache, { recursive: true, force: true });
    await mkdir(cache);
    [files, logged, server.requests.length, proxy.requests.length] = [new Map(), [], 0, 0];
    publish();
  });

  after(async () => {
    server.close();
    proxy.close();
    await rm(dir, { recursive: true });
  });

  it('downloads runnable programs once', async () => {
    const bin = await fetchWith();
    expect(await readdir(bin)).to.have.members(PROGRAMS);
    expect(await versionIn(bin)).to.equal('1.34.1');
    server.requests.length = 0;
    expect(await fetchWith()).to.equal(bin);
    expect(server.requests).to.be.empty;
  });

  it('uses what an earlier release kept, and no half-made folder', async () => {
    const bin = await keep('1.34.3');
    await keep('1.34.4.partial-abcdef');
    expect(await fetchWith()).to.equal(bin);
    expect(server.requests).to.be.empty;
  });

  for (const [near, version] of [
    ['v1.30.14-eks-5e0fdde', '1.30.10'],
    ['v1.32.9+k3s1', '1.32.0'],
    ['v1.33.5-gke.1080000', '1.34.1'],
    ['v1.37.1', '1.36.2'],
    ['v1.29.4', '1.30.10'],
    ['v0.0.0-master', '1.34.1'],
  ])
    it(`gives ${version} for ${near}`, async () => expect(await versionWith({}, { near })).to.equal(version));

  it('prefers a minor version that it has to a later patch of it', async () => {
    await keep('1.36.0');
    expect(await versionWith({}, { near: 'v1.37.1' })).to.equal('1.36.0');
  });

  it('falls back on the nearest version that it has, and says why', async () => {
    await Promise.all([keep('1.30.3'), keep('1.34.3')]);
    files.delete('/asset/1.36.2');
    expect(await versionWith({}, { near: 'v1.36.0' })).to.equal('1.34.3');
    expect(logged.at(-1)).to.match(/^Kubernetes 1\.36 was not fetched: .*HTTP 404$/);
  });

  it('says which version stands in for the one asked for', async () => {
    const env = { KUBEBUILDER_ASSETS: await keep('1.34.3') };
    for (const near of ['v1.34.0', 'v1.35.2']) {
      const plane = await prepareControlPlane(env, (line) => logged.push(line), { near });
      await plane.stop();
      expect(plane.version).to.equal('1.34.3');
    }
    expect(logged).to.have.length(1);
    expect(logged[0]).to.include('Kubernetes 1.34.3 stands in for v1.35.2');
  });

  it('gives exactly K8S_VERSION, or nothing', async () => {
    expect(await versionWith({ K8S_VERSION: '1.30' }, { near: 'v1.34.0' })).to.equal('1.30.10');
    expect(await failure(fetchWith({ K8S_VERSION: '1.31' }, { near: 'v1.34.0' }))).to.include(
      `no release of Kubernetes 1.31 for ${PLATFORM}; the nearest is 1.32.0`,
    );
    for (const K8S_VERSION of ['1.9', 'latest', '1.34/..'])
      expect(await failure(fetchWith({ K8S_VERSION }))).to.include(
        `later minor version, not "${K8S_VERSION}"`,
      );
  });

  it('reports each megabyte once', async () => {
    const steps = [];
    await fetchWith({ K8S_VERSION: '1.36' }, { onProgress: (_, ...step) => steps.push(step.join('/')) });
    expect(steps).to.eql(['1/3', '2/3', '3/3']);
  });

  it('gives concurrent callers one complete folder', async () => {
    const folders = await Promise.all([fetchWith(), fetchWith(), fetchWith()]);
    expect(new Set(folders).size).to.equal(1);
    expect(await readdir(folders[0])).to.have.members(PROGRAMS);
    expect(await readdir(cache)).to.deep.equal(['kubernetes-1.34.1']);
  });

  it('keeps nothing of a command that is killed while it downloads', async () => {
    const script = `import { binaries } from './src/control-plane/binaries.ts';
      await binaries({ ...JSON.parse(process.argv[1]), log() {} });`;
    const flags = ['--import=tsx', '--input-type=module', '--eval', script, JSON.stringify(optionsWith())];
    const child = spawn(process.execPath, flags, { cwd: ROOT, stdio: 'inherit' });
    asset(half(() => child.kill('SIGKILL')))();
    expect(await once(child, 'exit')).to.eql([null, 'SIGKILL']);
    await eventually(async () => expect(await readdir(cache)).to.be.empty);
  });

  const impatient = { patience: 300 };
  for (const [fault, spoil, message, more] of [
    [
      'another archive',
      () => asset(archives.get('1.34.0'))(),
      /has the sha512 digest \w+, not the published/,
    ],
    ['a cut connection', asset(half((response) => response.destroy())), /1\.34\.1: the connection was cut/],
    ['a stalled download', asset(half(() => {})), /no answer for 0\.3 s/, impatient],
    ['a silent server', () => files.set('/index', () => {}), /index: no answer for 0\.3 s/, impatient],
    ['a missing index', () => files.delete('/index'), /index: HTTP 404\. .* set KUBEBUILDER_ASSETS/],
    ['a sign-in page', () => files.set('/index', '<html>{Sign in: a: b'), /is not an index of envtest/],
    ['an endless index', () => files.set('/index', '#'.repeat(5_000_001)), /larger than 5 MB/],
    [
      'a redirect to HTTP',
      () => files.set('/index', redirect(`http${origin().slice(5)}`)),
      /https: to http:/,
    ],
    ['a loop of redirects', () => files.set('/index', redirect('/index')), /more than 5 times/],
    ['an unknown CA', () => {}, /unable to verify/, { ca: undefined }],
    [
      'no build for this machine',
      () => publish(undefined, 'plan9-386'),
      /no release of Kubernetes 1\.34 for/,
    ],
  ]) {
    it(`keeps nothing after ${fault}`, async () => {
      spoil();
      expect(await failure(fetchWith({}, more))).to.match(message);
      expect(await readdir(cache)).to.be.empty;
    });
  }

  describe('with HTTPS_PROXY', () => {
    const through = (port, env = {}, more = {}) =>
      versionWith(
        { HTTPS_PROXY: `http://me:p%40ss@127.0.0.1:${port}`, ...env },
        { index: `${origin(REMOTE)}/index`, ...more },
      );
    beforeEach(() => publish(REMOTE));

    it('sends the index, the link and its redirect through it', async () => {
      expect(await through(proxy.port)).to.equal('1.34.1');
      expect(proxy.requests.map(({ url, headers }) => [url, headers['proxy-authorization']])).to.eql(
        Array(3).fill([`${REMOTE}:${server.port}`, `Basic ${btoa('me:p@ss')}`]),
      );
    });

    it('obeys NO_PROXY', async () => {
      expect(await through(proxy.port, { NO_PROXY: `example.com,${REMOTE}` })).to.equal('1.34.1');
      expect(proxy.requests).to.be.empty;
    });

    it('still verifies the server, and gives up on a stalled download', async () => {
      expect(await failure(through(proxy.port, {}, { ca: undefined }))).to.include('unable to verify');
      asset(half(() => {}))();
      expect(await failure(through(proxy.port, {}, impatient))).to.match(/no answer|Proxy timeout/);
    });

    it('names a proxy that never answers, but not its password', async () => {
      const silent = await connectProxy();
      const message = await failure(through(silent.port, {}, impatient)).finally(silent.close);
      expect(message).to.include('through HTTPS_PROXY').and.not.include('p%40ss');
    });
  });

  it('prefers micromamba for the versions that conda-forge has, and reports its failure', async () => {
    const PATH = await folderOf('path', ['micromamba'], '"$@" >&2; exit 1');
    expect(await failure(fetchWith({ PATH }))).to.include('--channel conda-forge kubernetes-server=1.34.3');
    expect(server.requests).to.be.empty;
    expect(await versionWith({ PATH }, { near: 'v1.36.0' })).to.equal('1.36.2');
    expect(await versionWith({ PATH }, { near: 'v1.33.0' })).to.equal('1.36.2');
    expect(logged.at(-1)).to.include('1.33 was not fetched: micromamba');
  });

  it('prefers KUBEBUILDER_ASSETS to any download, and holds it to K8S_VERSION', async () => {
    const KUBEBUILDER_ASSETS = await folderOf('assets', PROGRAMS, 'Kubernetes v1.34.3');
    expect(await fetchWith({ KUBEBUILDER_ASSETS }, { near: 'v1.32.0' })).to.equal(KUBEBUILDER_ASSETS);
    expect(await fetchWith({ KUBEBUILDER_ASSETS, K8S_VERSION: '1.34' })).to.equal(KUBEBUILDER_ASSETS);
    expect(await failure(fetchWith({ KUBEBUILDER_ASSETS, K8S_VERSION: '1.30' }))).to.include(
      'K8S_VERSION is 1.30 but KUBEBUILDER_ASSETS holds Kubernetes v1.34.3',
    );
    expect(await failure(repositoryBinaries(optionsWith({ KUBEBUILDER_ASSETS })))).to.include(
      'lacks kube-controller-manager:',
    );
    expect(server.requests).to.be.empty;
  });

  it("adds kube-controller-manager to an envtest release for this repository's tests", async () => {
    const path = `/v1.34.1/bin/${PLATFORM.replace('-', '/')}/kube-controller-manager`;
    const program = '#!/bin/sh\necho manager\n';
    const fetchAll = () => repositoryBinaries(optionsWith({}, { site: origin() }));
    files.set(path, 'cut short').set(`${path}.sha256`, digest('sha256', program));
    expect(await failure(fetchAll())).to.include('not the published');
    files.set(path, program);
    expect(await run(join(await fetchAll(), 'kube-controller-manager'), [])).to.equal('manager\n');
  });

  it('names no feature gate to a version that may have locked it', () => {
    const gates = (version) =>
      apiServerFlags(version, '', 1).filter((flag) => flag.includes('feature-gates'));
    expect(['1.30.3', '1.34.3', '1.35.0'].map((version) => gates(version).length)).to.eql([1, 1, 0]);
  });
});
