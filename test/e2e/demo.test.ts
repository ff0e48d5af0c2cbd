import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { expect } from 'chai';
import { ROOT } from '../../hack/control-plane/index.js';

describe('the demo', () => {
  it('shows a mutation, a sidecar and who added it, a denial, an audit and a shadow, stays up, and cleans up on Ctrl-C', async () => {
    const demo = spawn(process.execPath, ['--import=tsx', 'hack/demo.ts', '--stay'], {
      cwd: ROOT,
      stdio: ['ignore', 'pipe', 'inherit'],
      timeout: 180_000,
    });
    const exited = once(demo, 'exit');
    let output = '';
    let kubeconfig;
    for await (const line of createInterface(demo.stdout)) {
      output += `${line}\n`;
      const path = /^export KUBECONFIG="([^"]+)"/.exec(line)?.[1];
      if (!path) continue;
      if (existsSync(path)) kubeconfig = path;
      demo.kill('SIGINT');
    }

    expect(await exited, output).to.deep.equal([0, null]);
    expect(output).to.match(/^demo +True +4\/4/m);
    for (const shown of [
      'team: unowned',
      'created-by: admin',
      'cpu: 100m',
      'name: log-shipper',
      'at most 10 replicas',
    ]) {
      expect(output).to.include(shown);
    }
    expect(output).to.match(
      /1\. sidecar\.demo\.webhookset\.dev .* \+ \/spec\/initContainers\/0 \(log-shipper\)/,
    );
    expect(output).to.match(/Mutate +Deployment web: changes \/spec\/template\/spec\/containers\/0\/image/);
    expect(output)
      .to.match(/^nginx$/m)
      .and.to.match(/shadow: 1 calls?, 0 denied, 1 mutated/);
    expect(kubeconfig).to.be.a('string');
    expect(existsSync(kubeconfig)).to.equal(false);
  });
});
