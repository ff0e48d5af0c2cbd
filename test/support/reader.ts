import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { binaries, ROOT } from '../../hack/control-plane/index.js';
import { BIN } from './replica.js';
import { eventually } from './wait.js';

const patternOf = (line) =>
  new RegExp(
    line
      .trim()
      .replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')
      .replace(/ ?… ?/g, '.*')
      .replace(/ +/g, ' +'),
  );

/** A shell in an empty project that has the package installed, with kubectl and `webhookset` on its path. */
export class Reader {
  static async start(cluster, programs = {}) {
    const dir = await mkdtemp(join(cluster.plane.dir, 'reader-'));
    const [bin, modules, assets] = [join(dir, '.bin'), join(dir, 'node_modules'), await binaries()];
    await Promise.all([mkdir(bin), mkdir(modules)]);
    await writeFile(join(dir, 'package.json'), '{"type": "module"}');
    await writeFile(join(bin, 'webhookset'), `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@"\n`, {
      mode: 0o755,
    });
    for (const [name, path] of Object.entries(programs)) await symlink(path, join(bin, name));
    await symlink(ROOT, join(modules, 'webhookset'));
    for (const name of ['.bin', 'zod']) await symlink(join(ROOT, 'node_modules', name), join(modules, name));
    return new Reader(dir, {
      PATH: `${bin}:${assets}:${process.env.PATH}`,
      HOME: dir,
      KUBECONFIG: cluster.plane.kubeconfig,
      KUBEBUILDER_ASSETS: assets,
      npm_config_offline: 'true',
    });
  }

  constructor(dir, env) {
    Object.assign(this, { dir, env });
  }

  async shell(script) {
    const child = spawn('bash', ['-e', '-o', 'pipefail', '-c', `exec 2>&1\n${script}`], {
      cwd: this.dir,
      env: this.env,
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const [output, [status]] = await Promise.all([text(child.stdout), once(child, 'close')]);
    return { output, status };
  }

  /** Takes a step of `stepsIn`. Its script must exit with `status`. */
  async take({ file, text: content, script, shown }, status = 0) {
    if (file) {
      await mkdir(dirname(join(this.dir, file)), { recursive: true });
      return writeFile(join(this.dir, file), content);
    }
    const run = async () => {
      const result = await this.shell(script);
      const message = `${script}\n${result.output}`;
      expect(result.status, message).to.equal(status);
      for (const line of shown) expect(result.output, message).to.match(patternOf(line));
    };
    // The API server takes up a registration a moment after it is written.
    return script.includes('--dry-run=server') ? eventually(run) : run();
  }
}
