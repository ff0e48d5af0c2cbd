import { once } from 'node:events';
import tls from 'node:tls';
import { expect } from 'chai';
import { mutatingConfigurations, secrets } from '../../src/kube/resources.js';
import { parseBundle } from '../../src/pki/certificate.js';
import { decoded } from './backend.js';
import { NAMESPACE } from './cluster.js';

export const fingerprints = (base64) => parseBundle(decoded(base64)).map(({ fingerprint }) => fingerprint);

/** The fingerprints in a mutating webhook's registered caBundle. */
export async function trusted(cluster, set, webhook) {
  const [{ webhooks }] = await cluster.owned(mutatingConfigurations, set, webhook);
  return fingerprints(webhooks[0].clientConfig.caBundle);
}

export const caSecret = async (cluster, set) =>
  cluster.client.get(secrets, (await cluster.getSet(set)).status.caSecretName, NAMESPACE);

/** Asks for a CA rotation, and returns a function that waits for its end. */
export async function startRotation(cluster, set) {
  const token = cluster.unique('rotation');
  await cluster.annotate(set, { 'webhookset.dev/rotate-ca': token });
  return (timeout) =>
    cluster.until(
      set,
      ({ status }) => expect(status.lastHandledRotateCA, status.rotation?.message).to.equal(token),
      timeout,
    );
}

/** The fingerprint of the certificate that a replica presents for a hosted Service. */
export async function presented({ webhookPort }, serviceName) {
  const socket = tls.connect({
    host: '127.0.0.1',
    port: webhookPort,
    servername: `${serviceName}.${NAMESPACE}.svc`,
    rejectUnauthorized: false,
  });
  try {
    await once(socket, 'secureConnect');
    return socket.getPeerCertificate().fingerprint256;
  } finally {
    socket.destroy();
  }
}
