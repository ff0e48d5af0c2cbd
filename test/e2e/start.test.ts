import { expect } from 'chai';
import { ROOT, run } from '../../hack/control-plane/index.js';
import { webhookset } from '../support/replica.js';

// Each of these would cost every start a twentieth of its time, and some megabytes.
describe('what is loaded at the start', () => {
  it("leaves Node's fetch out of the command", async () => {
    const report = 'process.on(`exit`,()=>console.error(process.moduleLoadList.join()))';
    const env = { NODE_OPTIONS: `--import=data:text/javascript,${report}` };
    // Help loads every command.
    const { stderr } = await webhookset(['--help'], { env });
    expect(stderr.split(',')).to.include('NativeModule http');
    expect(stderr.split(',').filter((name) => name.includes('undici'))).to.eql([]);
  });

  it('leaves the YAML parser out of the library', async () => {
    const script = `import(${JSON.stringify(`${ROOT}/dist/lib/index.js`)}).then(({ hostWebhooks }) =>
      console.log(typeof hostWebhooks, Object.keys(require.cache).some((file) => file.includes('/yaml/'))))`;
    expect((await run(process.execPath, ['--eval', script])).trim()).to.equal('function false');
  });
});
