import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { run } from '../../../hack/control-plane/index.js';
import { promtool } from '../../../hack/promtool.js';
import { rejection } from '../../support/wait.js';

const FOLDER = `prometheus-2.42.0.${process.platform}-${process.arch.replace('x64', 'amd64')}`;

describe('promtool on a system without apt', () => {
  let dir, server, checksum, options;
  beforeEach(async () => {
    dir = await mkdtemp(join(tmpdir(), 'promtool-'));
    await mkdir(join(dir, FOLDER));
    await writeFile(join(dir, FOLDER, 'promtool'), 'the program');
    await run('tar', ['-czf', join(dir, 'release.tgz'), '-C', dir, FOLDER]);
    const archive = await readFile(join(dir, 'release.tgz'));
    checksum = createHash('sha256').update(archive).digest('hex');
    server = createServer(({ url }, response) => {
      response.setHeader('connection', 'close');
      response.end(url === '/v2.42.0/sha256sums.txt' ? `${checksum}  ${FOLDER}.tar.gz\n` : archive);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    options = { env: {}, cache: join(dir, 'cache'), site: `http://127.0.0.1:${server.address().port}` };
  });
  afterEach(() => Promise.all([once(server.close(), 'close'), rm(dir, { recursive: true })]));

  it('is unpacked from its release', async () => {
    expect(await readFile(await promtool(options), 'utf8')).to.equal('the program');
  });

  it('is not kept when the checksum differs', async () => {
    checksum = '0'.repeat(64);
    expect((await rejection(promtool(options))).message).to.include('not the published');
    expect(await readdir(options.cache)).to.be.empty;
  });
});
