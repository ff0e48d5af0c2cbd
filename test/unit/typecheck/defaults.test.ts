import { expect } from 'chai';
import { check, on, texts } from './support.js';

const defaulting = (resources, ...defaults) =>
  check({ type: 'Mutating', rules: on(...resources.split(' ')), defaults });
const CPU = '/spec/containers/*/resources/requests/cpu';

describe('type checking of defaults', () => {
  for (const [resources, ...defaults] of [
    [
      'pods',
      { path: CPU, value: '100m' },
      { path: CPU, value: 0.5 },
      { path: '/spec/containers/0/tty', value: true },
    ],
    [
      'deployments.apps',
      {
        path: '/spec/template/spec/tolerations',
        value: [{ key: 'a', tolerationSeconds: 2n ** 60n, value: null }],
      },
    ],
    ['pods', { path: '/metadata/annotations/example.com~1by', valueFrom: '/userInfo/username' }],
    ['pods', { path: '/metadata/labels', valueFrom: '/object/spec/nodeSelector' }],
    ['configmaps', { path: '/data/__proto__', valueFrom: '/userInfo/groups/0' }],
    ['pods services', { path: '/spec/containers/0/tty', value: true }],
    ['pods/*', { path: '/spec/activeDeadlineSeconds', value: 1 }],
    ['deployments/scale.apps', { path: '/spec/replicas', value: 1 }],
    ['pods deployments.apps', { path: CPU, value: '1' }, { path: `/spec/template${CPU}`, value: '1' }],
    ['widgets.example.com', { path: '/spec/port', value: 'http' }, { path: '/spec/port', value: 80 }],
    ['widgets.example.com', { path: '/spec/ratio', value: 1 }, { path: '/spec/parts/*/weight', value: 1 }],
    [
      'widgets.example.com',
      { path: '/metadata/labels/a', value: 'b' },
      { path: '/spec/config', value: { any: 1 } },
    ],
  ]) {
    it(`passes ${defaults[0].path} on ${resources}`, async () => {
      const { findings, unchecked } = await defaulting(resources, ...defaults);
      expect(texts([...findings, ...unchecked])).to.eql([]);
    });
  }

  for (const [resources, rule, field, message] of [
    ['pods', { path: '/spec/contianers/*/tty', value: true }, 'path', "did you mean 'containers'?"],
    [
      'pods',
      { path: '/spec/containers/tty', value: true },
      'path',
      '/spec/containers is a list: use * or an index',
    ],
    ['pods', { path: '/constructor', value: 1 }, 'path', "undefined field 'constructor' in the object"],
    ['pods', { path: '/metadata/labels/example.com/team', value: 'a' }, 'path', "write 'example.com~1team'"],
    ['deployments.apps', { path: CPU, value: '1' }, 'path', "did you mean 'template/spec/containers'?"],
    ['pods deployments.apps', { path: '/spec/paused', value: true }, 'path', "undefined field 'paused'"],
    ['deployments/scale.apps', { path: '/spec/template', value: {} }, 'path', "undefined field 'template'"],
    [
      'pods',
      { path: '/metadata/labels/on', value: true },
      'value',
      'type string, not boolean; put it in quotes',
    ],
    [
      'pods',
      { path: '/spec/hostname', valueFrom: '/userInfo/groups/*' },
      'valueFrom',
      'that the path does not share',
    ],
    [
      'pods',
      { path: '/spec/subdomain', valueFrom: '/object/metadata/labels/*' },
      'valueFrom',
      'that the path does not share',
    ],
    ['pods', { path: '/spec/priority', value: 1.5 }, 'value', 'type integer, not number'],
    ['pods', { path: CPU, value: '1 core' }, 'value', 'must be a quantity'],
    ['pods', { path: '/spec/restartPolicy', value: 'never' }, 'value', "did you mean 'Never'?"],
    [
      'pods',
      { path: '/spec/tolerations', value: [{ kye: 'a' }] },
      'value',
      "'kye' in /0 of the value; did you mean 'key'?",
    ],
    ['pods', { path: '/spec/tolerations', value: { key: 'a' } }, 'value', 'type array, not object'],
    [
      'pods',
      { path: '/spec/hostname', valueFrom: '/userInfo/usrname' },
      'valueFrom',
      "did you mean 'username'?",
    ],
    [
      'pods',
      { path: '/spec/hostname', valueFrom: '/userInfo/groups' },
      'valueFrom',
      'takes string, but this is array',
    ],
    [
      'pods',
      { path: '/metadata/labels', valueFrom: '/userInfo/extra' },
      'valueFrom',
      'takes a map of string',
    ],
  ]) {
    it(`says "${message}" of ${rule.path} on ${resources}`, async () => {
      const { findings } = await defaulting(resources, rule);
      expect(findings.map(({ path }) => path)).to.eql([['defaults', 0, field]]);
      expect(findings[0].message).to.include(message);
    });
  }

  it('puts a caret under the segment', async () => {
    const { findings } = await defaulting('pods', { path: '/spec/containers/*/resorces', value: {} });
    expect(findings[0].text.split('\n')).to.eql([
      "v1 Pod: 1:20: undefined field 'resorces' in /spec/containers/*; did you mean 'resources'?",
      ' | /spec/containers/*/resorces',
      ' | ...................^',
    ]);
  });

  it('says where the schema ends', async () => {
    const { findings, unchecked } = await defaulting('widgets.example.com', {
      path: '/spec/config/a/b',
      value: 1,
    });
    expect(texts([...findings, ...unchecked])).to.eql(['/spec/config/a has no schema']);
  });
});
