import { expect } from 'chai';
import { secretPath, withoutPathSecrets } from '../../../src/common/secret-path.js';
import { renewalPatch } from '../../../src/controllers/registration/kinds/renewal.js';
import { OpenPaths } from '../../../src/controllers/state/open-paths.js';
import { ApiError } from '../../../src/kube/transport.js';
import { Routes } from '../../../src/operator/routes.js';

const [ONE, TWO] = ['one', 'two'].map((key) => secretPath('/mutate/s/a', key));

describe('secret paths', () => {
  it('derive from the key and the path in a way that no release may change', () => {
    expect(ONE).to.equal('/mutate/s/a/secret.3e63576ac78ed2de974fc85462538b13');
    expect(
      new Set([ONE, TWO, secretPath('/mutate/s/b', 'one')].map((path) => path.slice(-32))).size,
    ).to.equal(3);
  });

  it("are cut from the API server's errors, and nothing else is", () => {
    const quoting = (path) =>
      `Post "https://whs.ns.svc:443${path}?timeout=10s": EOF, Invalid value: "${path}"`;
    expect(new ApiError(500, quoting(ONE)).message).to.equal(quoting('/mutate/s/a'));
    const alike = `secret.${'0'.repeat(32)}`;
    for (const path of [`/mutate/${alike}/a`, `/convert/s/a/${alike}.com`, '/secret.abc'])
      expect(withoutPathSecrets(secretPath(path, 'key'))).to.equal(path);
  });

  it('are renewed in a suspended set, but a path that someone edited is left', () => {
    const at = (path) => ({ service: { namespace: 'ns', name: 'whs', path } });
    const renewed = [{ op: 'add', path: '/c/service/path', value: TWO }];
    for (const [stored, patch] of [
      [ONE, renewed],
      ['/mutate/s/a', renewed],
      [TWO, []],
      ['/edited', []],
    ])
      expect(renewalPatch('/c', at(stored), at(TWO)), stored).to.eql(patch);
  });

  it('reach a handler only while they are open, and close once they have been unneeded for the settle time', () => {
    const served = new Map();
    const routes = new Routes({
      setRoute: (path, route) => served.set(path, route),
      deleteRoute: (path) => served.delete(path),
    });
    const paths = new OpenPaths({
      openPath: (path) => routes.open(path),
      closePath: (path) => routes.close(path),
    });
    const after = (time) => ({ elapsed: (_, ms) => time >= ms });

    paths.keep(after(0), [ONE]);
    routes.set('/mutate/s/a', 'first');
    expect([...served]).to.eql([[ONE, 'first']]);
    paths.keep(after(9999), [TWO], 0);
    paths.keep(after(59_999), [TWO], 60_000);
    routes.set('/mutate/s/a', 'second');
    expect([...served]).to.eql([
      [ONE, 'second'],
      [TWO, 'second'],
    ]);
    paths.keep(after(60_000), [TWO], 60_000);
    routes.set('/mutate/s/a', 'third');
    expect([...served]).to.eql([[TWO, 'third']]);
    routes.delete('/mutate/s/a');
    expect([...served]).to.eql([]);
  });
});
