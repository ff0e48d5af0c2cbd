import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { stringify } from 'yaml';
import { main } from '../../../src/cli/program.js';
import { webhookset } from '../../support/replica.js';

export const yamlOf = (...objects) =>
  objects.map((object) => stringify(object, { version: '1.1' })).join('---\n');

/** Runs a command line in a directory that holds `files`, with no cluster. */
export async function command(line, files = {}, { input = '', env = {} } = {}) {
  const cwd = await mkdtemp(join(tmpdir(), 'webhookset-cli-'));
  const output = { stdout: '', stderr: '' };
  const [stdout, stderr] = ['stdout', 'stderr'].map(
    (name) =>
      new Writable({
        write(chunk, _, done) {
          output[name] += chunk;
          done();
        },
      }),
  );
  try {
    for (const [name, content] of Object.entries(files)) await writeFile(join(cwd, name), content);
    // Plugins run on threads, whose entry points only the built command has.
    if (/^check .*--(allow-)?plugin/.test(line))
      return await webhookset(line.split(' '), { cwd, env, input });
    const stdin = Readable.from([Buffer.from(input)]);
    const status = await main(line.split(' '), { stdin, stdout, stderr, env, cwd, exitCode: 0 });
    return { status, ...output };
  } finally {
    await rm(cwd, { recursive: true });
  }
}
