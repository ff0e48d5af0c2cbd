import { createRequire } from 'node:module';
import { env } from 'node:process';

const { a, Capability, PeprModule } = createRequire(env.PEPR_PACKAGE)('pepr');

const labels = new Capability({ name: 'team-label', description: 'Labels Pods', namespaces: [] });
labels
  .When(a.Pod)
  .IsCreated()
  .Mutate((pod) => void pod.SetLabel('team', 'unowned'));

const pepr = { uuid: 'bench', onError: 'reject', alwaysIgnore: { namespaces: [] } };
// `start` hands its argument to `listen`, and a bare port would mean every interface.
new PeprModule({ description: 'bench', pepr }, [labels], { deferStart: true }).start({
  host: '127.0.0.1',
  port: Number(env.PORT),
});
