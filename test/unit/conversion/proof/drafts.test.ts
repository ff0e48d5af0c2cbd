import { expect } from 'chai';
import { draftRules } from '../../../../src/conversion/proof/fields/draft.js';
import { spokesOf, withoutRules } from '../../../../src/conversion/proof/versions.js';
import { boolean, crdOf, integer, list, map, object, oneOf, string } from '../widgets.js';
import { requiring } from './schemas.js';

const described = (schema, description) => ({ ...schema, description });

/** Rules as `from to`, without `/spec/`. */
function draftOf(v1, v2) {
  const crd = crdOf({ v1: object({ spec: object(v1) }), v2: object({ spec: object(v2) }) });
  const { fields, doubts } = draftRules(spokesOf(withoutRules(crd), crd)[0], crd);
  const short = (text) => text.replaceAll('/spec/', '');
  return { rules: fields.map(({ from, to }) => short(`${from} ${to}`)), doubts: doubts.map(short) };
}

// Each has the shape of a change in a public API.
describe('a draft', () => {
  const told = (fields) => described(list(object(fields)), 'Conditions say what state the object is in.');
  const older = told({ type: string, status: string, severity: string });
  const newer = told({ type: string, status: string, observedGeneration: integer });
  const overrides = list(object({ name: string, cpu: string }));

  for (const [title, [v1, v2, rules, ...doubts]] of Object.entries({
    'conditions that swap places': [
      {
        conditions: older,
        ready: integer,
        failure: string,
        v2: object({ conditions: newer, ready: integer, upToDate: integer }),
      },
      {
        conditions: newer,
        ready: integer,
        upToDate: integer,
        deprecated: object({ v1: object({ conditions: older, ready: integer, failure: string }) }),
      },
      ['failure deprecated/v1/failure', 'v2/upToDate upToDate'],
      'v2/conditions of v1 may be conditions of v2, and conditions of v1 may be deprecated/v1/conditions',
      'v2/ready of v1 may be ready of v2, and ready of v1 may be deprecated/v1/ready',
    ],
    'conditions that swap places, and nothing else': [
      { conditions: older, v2: object({ conditions: newer }) },
      { conditions: newer, deprecated: object({ v1: object({ conditions: older }) }) },
      [],
      'v2/conditions of v1 may be conditions of v2, and conditions of v1 may be deprecated/v1/conditions',
    ],
    'text that became an object, beside new text with a like name': [
      { config: string },
      { config: object({ receivers: map(string) }), configName: string },
      [],
      'config of v1 may be configName of v2',
    ],
    'an object that became text, beside old text with a like name': [
      { config: object({ receivers: map(string) }), configName: string },
      { config: string },
      [],
      'configName of v1 may be config of v2',
    ],
    'a version that became a group, under the same description': [
      { ref: object({ name: string, apiVersion: described(string, 'Where the API of the class is.') }) },
      { ref: object({ name: string, group: described(string, 'Where the API of the class is.') }) },
      [],
      'ref/apiVersion of v1 may be ref/group of v2',
    ],
    'a name and its source, which became a reference': [
      { className: string, classSource: string },
      { classRef: object({ name: string, kind: string }) },
      ['className classRef/name'],
    ],
    'a field that went, beside one that came': [
      { bundle: string },
      { resolver: string },
      [],
      'bundle of v1 may be resolver of v2',
    ],
    'text that was split in two': [
      { endpoint: string },
      { endpoint: requiring(object({ host: string, port: integer }), 'host') },
      [],
      'endpoint of v1 may be endpoint/host of v2',
    ],
    'a value that was wrapped': [
      { peers: list(string) },
      { peers: list(object({ address: string })) },
      ['peers/* peers/*/address'],
    ],
    'a switch that was turned round': [
      { disableTls: boolean },
      { tls: boolean },
      [],
      'disableTls of v1 may be tls of v2',
    ],
    'one name under two parents that both versions have': [
      { a: object({ x: string, enabled: boolean }), b: object({ y: string }) },
      { a: object({ x: string }), b: object({ y: string, enabled: boolean }) },
      [],
      'a/enabled of v1 may be b/enabled of v2',
    ],
    'a longer name for the same fields': [
      { resources: object({ limits: map(string), requests: map(string) }) },
      { computeResources: object({ limits: map(string), requests: map(string) }) },
      ['resources computeResources'],
    ],
    'another name for the same fields and description': [
      { stepOverrides: described(overrides, 'Overrides that apply to each step of this run.') },
      { stepSpecs: described(overrides, 'Specs that apply to each step of this run.') },
      ['stepOverrides stepSpecs'],
    ],
    'a value that was renamed': [
      { policy: oneOf('WhenEmpty', 'WhenIdle') },
      { policy: oneOf('WhenEmpty', 'WhenEmptyOrIdle') },
      ['policy policy'],
    ],
    'a value that went, beside one that came': [
      { policy: oneOf('Keep', 'Delete') },
      { policy: oneOf('Keep', 'Archive') },
      [],
      'policy has Delete only in v1, and Archive only in v2',
    ],
  })) {
    it(`has ${rules.length} rules and ${doubts.length} doubts for ${title}`, () => {
      const draft = draftOf(v1, v2);
      expect(draft.rules).to.have.members(rules);
      expect(draft.doubts.map((one, at) => one.slice(0, doubts[at]?.length))).to.deep.equal(doubts);
    });
  }
});
