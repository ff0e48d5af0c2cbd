import { isDone } from '../../api/reasons.js';
import { isHosted, type Webhook } from '../../api/webhook.js';
import { withoutPathSecrets } from '../../common/secret-path.js';
import type { ClientConfig, Crd, Secret } from '../../kube/resources.js';
import type { Certificate } from '../../pki/certificate.js';
import type { Run } from '../../runtime/reconciler.js';
import { backendReadiness } from '../backend/readiness.js';
import { readAddress } from '../backend/service.js';
import { readShadowConfig } from '../backend/shadow.js';
import type { Context, WebhookTarget } from '../context.js';
import type { Address } from '../../model/address.js';
import { type DuePaths, pathKeysOf, plainPathsOf, readDuePaths } from '../state/paths.js';
import type { AdmissionObject } from './kinds/admission-object.js';
import type { Registrations } from './registrations.js';

/** Without a probe, nothing shows that every replica serves a new path. */
export const UNPROBED_LOAD_TIME = 2000;
const DRAIN_MARGIN = 10_000;

/** The Service paths that the API server calls, secrets included. */
export const registeredPaths = ({ all }: Registrations): string[] =>
  all.flatMap(({ object }) => {
    const { webhooks, spec } = object as Pick<AdmissionObject, 'webhooks'> & Partial<Crd>;
    return (webhooks ?? [spec?.conversion?.webhook]).flatMap((one) => one?.clientConfig?.service?.path ?? []);
  });

const atPath = <A extends Address>(address: A, path: string | undefined): A => ({
  ...address,
  service: address.service && { ...address.service, path },
});

interface Inputs {
  run: Run;
  context: Context;
  target: WebhookTarget;
  registrations: Registrations;
}

/** Where one webhook is called, with the secret in each path of the operator's. */
export class Paths {
  static async read(inputs: Inputs, caSecret: Secret | undefined): Promise<Paths> {
    const due = await readDuePaths(inputs.run, inputs.context.settings, pathKeysOf(caSecret));
    return new Paths(inputs, due);
  }

  private constructor(
    private readonly inputs: Inputs,
    private readonly due: DuePaths,
  ) {}

  /** False while there is neither a CA nor a registration to take a secret from. */
  areKnown(webhook: Webhook): boolean {
    return plainPathsOf(this.inputs.target.set, webhook).every((plain) => this.wanted(plain));
  }

  /** Where its backend is to be called. */
  async backend(webhook: Webhook): Promise<Address> {
    const { run, context, target } = this.inputs;
    const address = await readAddress(run, context, target.set, webhook);
    return isHosted(webhook) ? atPath(address, this.wanted(address.service?.path)) : address;
  }

  /** Where its shadow is to be called, if it has one. */
  async shadow(webhook: Webhook): Promise<ClientConfig | undefined> {
    const { run, context, target } = this.inputs;
    const config = await readShadowConfig(run, context, target.set, webhook);
    return config && atPath(config, this.wanted(config.service?.path));
  }

  /** That address of the operator's, or the registered one until every replica serves `webhook` there. */
  async onceAnswered<A extends Address>(address: A, webhook: Webhook, trust: Certificate[]): Promise<A> {
    const { run, context } = this.inputs;
    const { path = '' } = address.service ?? {};
    const registered = this.registered(withoutPathSecrets(path)) ?? path;
    if (registered === path) return address;
    const answers =
      (webhook.readiness ?? 'Probe') === 'Probe'
        ? isDone(
            await backendReadiness(run, context, { webhook, address, trust, registered: true, hosted: true }),
          )
        : run.elapsed(`due ${path}`, UNPROBED_LOAD_TIME);
    return answers ? address : atPath(address, registered);
  }

  private wanted(plain = ''): string | undefined {
    const { run, context } = this.inputs;
    const registered = this.registered(plain);
    const [due = registered] = this.due(plain);
    // An older replica that drains has no heartbeat and is no endpoint, but still answers on its open connections.
    const draining =
      registered === plain &&
      due !== plain &&
      !run.elapsed(`drained ${plain}`, (context.settings.drainTime ?? 0) + DRAIN_MARGIN);
    return draining ? plain : due;
  }

  private registered(plain: string): string | undefined {
    return registeredPaths(this.inputs.registrations).find((path) => withoutPathSecrets(path) === plain);
  }
}
