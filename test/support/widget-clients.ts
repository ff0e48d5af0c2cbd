import { expect } from 'chai';
import { Limiter } from '../../src/common/limiter.js';
import { pathOf, resource } from '../../src/kube/resources.js';
import { constantly } from './wait.js';

export const widgets = (version) => resource(`example.com/${version}`, 'Widget', 'widgets');

/** Each field's value in a round, as each version spells it. */
const FIELDS = {
  count: (round) => ({ v1: { size: 1 + (round % 10) }, v2: { replicas: 1 + (round % 10) } }),
  timeout: (round) => ({ v1: { timeout: `${60 + round}s` }, v2: { timeoutSeconds: 60 + round } }),
  image: (round) => ({
    v1: { image: `app:${round}` },
    v2: { image: { repository: 'app', tag: `${round}` } },
  }),
  description: (round) => ({ v2: { description: `round ${round}` } }),
};

/** Each object has a client of each version, and each client has fields of its own. */
const CLIENTS = [
  { version: 'v1', verb: 'apply', name: 'applied', fields: ['count', 'timeout', 'image'] },
  { version: 'v2', verb: 'apply', name: 'applied', fields: ['description'] },
  { version: 'v1', verb: 'update', name: 'updated', fields: ['count', 'timeout'] },
  { version: 'v2', verb: 'patch', name: 'updated', fields: ['image', 'description'] },
  { version: 'v1', verb: 'replace', name: 'replaced', fields: ['count', 'timeout', 'image'] },
  { version: 'v2', verb: 'patch', name: 'replaced', fields: ['description'] },
];

/** Clients of the example's CRD. Each reads its object, checks what it wrote last, and writes the next values. */
export class WidgetClients {
  failures = [];
  private readonly clients = CLIENTS.map((client) => ({ ...client, round: 0, load: undefined }));
  /**
   * The clients of one object take turns. The API server starts a write again when another overtakes it, so on a busy
   * machine a client that needs no conversion can starve one that does.
   */
  private readonly turns = { applied: new Limiter(1), updated: new Limiter(1), replaced: new Limiter(1) };

  constructor(cluster) {
    this.cluster = cluster;
  }

  /** Starts the clients that were written for `version`. With `speaking`, they have been ported to that one. */
  async start(version, speaking = version) {
    for (const client of this.clients.filter((one) => one.version === version)) {
      const write = () =>
        this.turns[client.name]
          .run(() => this.write(client, speaking))
          .catch(({ message }) => {
            this.failures.push(`${client.verb} in ${speaking}: ${message}`);
          });
      client.load = constantly(write, 1, 100);
    }
    await this.pass();
  }

  /** Resolves after some more rounds of every running client, none of which may have failed. */
  async pass() {
    await Promise.all(this.clients.map(({ load }) => load?.pass(3))).finally(() =>
      expect(this.failures).to.eql([]),
    );
  }

  async stop(version = undefined) {
    for (const client of this.clients.filter((one) => !version || one.version === version)) {
      await client.load?.stop();
      client.load = undefined;
    }
  }

  /** Without force, so a field that went to another manager fails it. */
  apply(version, name, manager, spec) {
    const { apiVersion, kind } = widgets(version);
    return this.cluster.client.send({
      method: 'PATCH',
      path: pathOf(widgets(version), 'default', name),
      query: { fieldManager: manager },
      contentType: 'application/apply-patch+yaml',
      body: { apiVersion, kind, metadata: { name }, spec },
    });
  }

  private async write(client, version) {
    const { verb, name, fields, round } = client;
    const { client: api } = this.cluster;
    const specIn = (round) => Object.assign({}, ...fields.map((field) => FIELDS[field](round)[version]));
    const found = await api.get(widgets(version), name, 'default');
    if (round > 0) expect(found?.spec).to.deep.include(specIn(round));

    const [manager, spec] = [`${client.version}-${verb}`, specIn(round + 1)];
    if (verb === 'apply') await this.apply(version, name, manager, spec);
    else if (verb === 'patch') await this.cluster.patch(widgets(version), found, { spec }, manager);
    else if (!found) await api.create(widgets(version), { metadata: { name, namespace: 'default' }, spec });
    else {
      // As `kubectl replace` from a file, it drops the annotations.
      const metadata = { ...found.metadata, ...(verb === 'replace' && { annotations: undefined }) };
      try {
        await api.replace(widgets(version), { ...found, metadata, spec: { ...found.spec, ...spec } });
      } catch (error) {
        // The controller or `migrate` was first. The next round reads again, as any client would.
        if (error.code === 409) return;
        throw error;
      }
    }
    client.round++;
  }
}
