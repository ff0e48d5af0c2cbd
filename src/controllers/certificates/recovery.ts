import { tlsSource } from '../../api/webhook.js';
import { takesOver } from '../../model/removal.js';
import { distinct } from '../../pki/certificate.js';
import type { Settings } from '../context.js';
import { versionsOf } from '../state/record.js';
import { followedKey, type TrustStore } from '../state/trust.js';
import type { View } from './view.js';

/** Where the CA Secret is lost or damaged, what the API server trusts now is kept until it is replaced. */
export function withRegisteredTrust(
  stored: TrustStore | undefined,
  { set, record, registrations }: View,
  settings: Settings,
): TrustStore {
  let authority = stored?.authority ?? { previous: [] };
  const followed = { ...stored?.followed };
  const signerLost = !authority.current && !authority.next;

  for (const versions of record.entries.map(versionsOf)) {
    // What such a webhook trusts may be anyone's, so it inherits that for itself alone.
    if (versions.some(takesOver)) continue;
    const [source, ...others] = new Set(
      versions.map((version) =>
        tlsSource(version) === 'Secret'
          ? followedKey(set.metadata.name, version, settings)
          : tlsSource(version),
      ),
    );
    // Between two sources a bundle holds both, and a foreign CA must not spread to other webhooks.
    if (!source || source === 'Bundle' || source === 'System' || others.length > 0) continue;
    if (source === 'Issued' ? !signerLost : stored?.followed[source]) continue;
    const trusted = versions.flatMap((version) => registrations.bundlesOf(version).flat());
    if (source === 'Issued')
      authority = { ...authority, previous: distinct([...authority.previous, ...trusted]) };
    else followed[source] = distinct([...(followed[source] ?? []), ...trusted]);
  }
  return { authority, followed, inherited: stored?.inherited ?? {} };
}
