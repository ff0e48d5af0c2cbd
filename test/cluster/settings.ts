import { requireKubeConfig } from '../../src/kube/kubeconfig/connect.js';

const MOST_SERVICES = 1000;

/** What the environment asks for. Throws unless it names a context that exists; contacts no cluster. */
export function readSettings(env) {
  const { CONTEXT: context, SERVICES: services = '20' } = env;
  if (!context) {
    throw new Error(
      'these tests install and remove the operator, so name the context that they may use: make test-cluster CONTEXT=name',
    );
  }
  if (!/^[1-9]\d*$/.test(services) || Number(services) > MOST_SERVICES)
    throw new Error(`SERVICES must be a whole number from 1 to ${MOST_SERVICES}, not "${services}"`);

  const known = requireKubeConfig(undefined, env)
    .getContexts()
    .map(({ name }) => name);
  if (!known.includes(context))
    throw new Error(`the kubeconfig has no context "${context}"; it has: ${known.join(', ') || 'none'}`);

  return {
    context,
    services: Number(services),
    image: env.IMG || 'localhost/webhookset:dev',
    exampleImage: env.EXAMPLE_IMG || 'widget-operator:dev',
  };
}
