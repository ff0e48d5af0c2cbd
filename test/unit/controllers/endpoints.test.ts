import { expect } from 'chai';
import { endpointsOf, nameOf } from '../../../src/kube/backend/endpoints.js';

const reference = { namespace: 'shop', name: 'orders' };
const service = {
  spec: {
    ipFamilies: ['IPv4'],
    ports: [
      { name: 'metrics', port: 80 },
      { name: 'https', port: 443 },
    ],
  },
};
const slice = (endpoints, addressType = 'IPv4') => ({
  addressType,
  ports: [
    { name: 'metrics', port: 8080 },
    { name: 'https', port: 9443 },
  ],
  endpoints: Object.entries(endpoints).map(([address, conditions]) => ({ addresses: [address], conditions })),
});

describe("a Service's endpoints", () => {
  for (const [what, found, slices, expected] of [
    [
      'follow the port by its name',
      service,
      [slice({ '192.0.2.2': { ready: true } }), slice({ '192.0.2.1': undefined })],
      ['192.0.2.1:9443', '192.0.2.2:9443'],
    ],
    [
      'include one that may become ready, but none that is leaving',
      service,
      [
        slice({
          '192.0.2.1': {},
          '192.0.2.2': { ready: false },
          '192.0.2.3': { ready: false, terminating: true },
        }),
      ],
      ['192.0.2.1:9443', '192.0.2.2:9443'],
    ],
    [
      'are of its first family',
      { spec: { ...service.spec, ipFamilies: ['IPv6', 'IPv4'] } },
      [slice({ '192.0.2.1': {} }), slice({ '2001:db8::1': {} }, 'IPv6')],
      ['[2001:db8::1]:9443'],
    ],
    [
      'are the host of an ExternalName',
      { spec: { type: 'ExternalName', externalName: 'example.com' } },
      [],
      ['example.com:443'],
    ],
    ['need the Service', undefined, [], 'ServiceMissing'],
    ['need a TCP port', { spec: { ports: [{ port: 443, protocol: 'UDP' }] } }, [], 'PortMissing'],
    [
      'need one that is ready',
      service,
      [slice({ '192.0.2.1': { ready: false } }), { addressType: 'IPv4', endpoints: null, ports: null }],
      'NoEndpoints',
    ],
  ]) {
    it(what, () => {
      const result = endpointsOf(reference, found, slices);
      expect(result.reason ?? result.map(nameOf)).to.eql(expected);
    });
  }
});
