import * as z from 'zod';
import { type SecretKeys, STANDARD_KEYS } from '../../api/tls.js';
import type { Webhook } from '../../api/webhook.js';
import { parseBundle, printBundle } from '../../pki/certificate.js';
import type { Manifest } from '../../manifests/parse.js';
import { type GivenSecret, keysFor, unusualKeys } from './secrets.js';
import type { Source } from './sources.js';

const FROM_CERTIFICATE = 'cert-manager.io/inject-ca-from';
const FROM_SECRET = 'cert-manager.io/inject-ca-from-secret';

const certificate = z.object({
  apiVersion: z.string().startsWith('cert-manager.io/'),
  kind: z.literal('Certificate'),
  metadata: z.object({ name: z.string(), namespace: z.string().optional() }),
  spec: z.object({ secretName: z.string(), dnsNames: z.array(z.string()).nullish() }),
});
type Certificate = z.infer<typeof certificate>;

export const certificatesIn = (manifests: Manifest[]): Certificate[] =>
  manifests.flatMap(({ object }) => certificate.safeParse(object).data ?? []);

/** `--tls-secret`: a Secret that someone else keeps, for one Service or for all. */
export interface SecretFlag {
  service?: string;
  secretName: string;
}

export interface Clues {
  sources: Source[];
  certificates: Certificate[];
  secrets: GivenSecret[];
  tlsSecret: SecretFlag[];
  inject: boolean;
  /** The operator's, where the Secret of a `url` has to be. */
  namespace: string;
}

export interface Trust {
  tls?: Webhook['tls'];
  /** What the user has to know or do about it. */
  notes: string[];
}

const backendName = ({ clientConfig: { service, url = '' } }: Source): string =>
  service ? `Service ${service.namespace}/${service.name}` : url;

/** Empty for a placeholder such as `Cg==`. */
const bundleOf = ({ clientConfig: { caBundle = '' } }: Source): string =>
  printBundle(parseBundle(Buffer.from(caBundle, 'base64').toString()));

/**
 * The Secret that the backend serves from today, or why the Secret that a cert-manager annotation names cannot be used.
 */
function secretFor(source: Source, clues: Clues): { secretName?: string; obstacle?: string } {
  const {
    annotations,
    clientConfig: { service },
  } = source;
  const flags = service ? clues.tlsSecret : [];
  const flag = flags.find((one) => one.service === service?.name) ?? flags.find((one) => !one.service);
  if (flag) return flag;

  const home = service?.namespace ?? clues.namespace;
  const nearby = clues.certificates.filter(({ metadata }) => (metadata.namespace ?? home) === home);
  const reference = annotations[FROM_CERTIFICATE] ?? annotations[FROM_SECRET];
  if (reference === undefined) {
    const covering =
      service && nearby.find(({ spec }) => spec.dnsNames?.includes(`${service.name}.${home}.svc`));
    return { secretName: covering?.spec.secretName };
  }
  const [namespace, name] = reference.split('/');
  if (namespace !== home)
    return {
      obstacle: `cert-manager injects ${reference}, but only a Secret in namespace ${home} can be followed`,
    };
  if (!annotations[FROM_CERTIFICATE]) return { secretName: name };
  const secretName = nearby.find(({ metadata }) => metadata.name === name)?.spec.secretName;
  return secretName
    ? { secretName }
    : {
        obstacle: `Certificate ${reference} is not in the input; add it, or pass --tls-secret, to go on following cert-manager`,
      };
}

/** The Secret in the input that holds a Service's CA: the one that is `named`, or else any. */
function ownSecret(
  peers: Source[],
  named: string | undefined,
  { secrets }: Clues,
): { secretName: string; keys: Partial<SecretKeys> } | undefined {
  const service = peers[0]?.clientConfig.service;
  if (!service) return undefined;
  const trusted = peers.flatMap((peer) => parseBundle(bundleOf(peer)));
  const found = secrets
    .filter(
      ({ name, namespace = service.namespace }) =>
        namespace === service.namespace && name === (named ?? name),
    )
    .flatMap((secret) => {
      const keys = keysFor(secret, `${service.name}.${service.namespace}.svc`, trusted);
      return keys ? [{ secretName: secret.name, keys }] : [];
    });
  // A backend may keep its CA in a second Secret. The one that it serves from also shows its renewals.
  return found.find(({ keys }) => keys.cert) ?? found[0];
}

/** A backend that signs its own certificates, as cert-manager's webhook does, would lose its CA to `adopt`. */
const adoptAdvice = (held: Partial<SecretKeys> | undefined): string =>
  held && !held.cert
    ? ', and do not adopt it: it holds no certificate for this Service'
    : ', or replace "source: Secret" by "adopt: true" to have the operator renew it';

/** The trust that works for the certificate that the backend serves now, so that nothing has to restart. */
export function trustFor(source: Source, clues: Clues): Trust {
  const { service } = source.clientConfig;
  const backend = backendName(source);
  // A Service has one certificate, so a webhook that names no Secret takes it from another webhook of that Service.
  const peers = [source, ...clues.sources.filter((other) => service && backendName(other) === backend)];
  const secrets = peers.map((peer) => secretFor(peer, clues));
  const named = secrets.find((secret) => secret.secretName)?.secretName;
  const { secretName = named, keys: held } = ownSecret(peers, named, clues) ?? {};
  if (secretName) {
    const keys = unusualKeys(held);
    const advice = clues.inject ? adoptAdvice(held) : '';
    return {
      tls: { source: 'Secret', secretName, ...(keys && { keys }) },
      notes: [
        `${backend}: trust follows the ${keys?.ca ?? STANDARD_KEYS.ca} of Secret ${secretName}; keep whatever renews it${advice}`,
      ],
    };
  }
  const notes = secrets.flatMap(({ obstacle }) => (obstacle ? `${backend}: ${obstacle}` : []));
  // An injection keeps trusting a target's CA while the server uses it, so the caBundle need not be copied.
  const bundled = clues.inject ? undefined : peers.find(bundleOf);
  if (bundled) {
    notes.push(
      `${backend}: its caBundle is copied and will not follow a new CA; add its Secret to the input, or move to tls.source Issued or Secret before that changes`,
    );
    return { tls: { source: 'Bundle', caBundle: bundleOf(bundled) }, notes };
  }
  if (!service) return { notes };
  // Not NAME-tls: the backend may have a Secret of that name, and that is not adopted unasked.
  const issued = `${service.name}-whs-tls`;
  notes.push(
    clues.inject
      ? `${backend}: its Secret is not in the input, so the operator issues Secret ${issued}, which its pods must mount. To use the one that they mount today, add it to the input, or set tls.secretName, tls.adopt and, if its keys are not tls.crt and tls.key, tls.keys`
      : `${backend}: no CA is in the input, so the operator issues Secret ${issued}, which its pods must mount. To keep a running backend's certificate, import from the cluster or pass --tls-secret`,
  );
  return { tls: { secretName: issued }, notes };
}
