// Shows a WebhookSet at work on a throwaway control plane. With --stay, keeps it up until Ctrl-C.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { SET_LABEL } from '../src/api/webhookset.js';
import { messageOf } from '../src/common/errors.js';
import { LocalOperator } from '../src/control-plane/operator.js';
import { binaries, type ControlPlane, type Daemon, ROOT, startControlPlane } from './control-plane/index.js';

const NAMESPACE = 'webhookset-system';
const SAMPLE = 'config/samples/demo.yaml';
const SHADOW_SAMPLE = 'config/samples/shadow.yaml';
const COMMAND = join(ROOT, 'dist/webhookset.js');
const REGISTRATIONS = 'mutatingwebhookconfigurations,validatingadmissionpolicies';

interface Deployment {
  metadata: { labels: Record<string, string>; annotations?: Record<string, string> };
  spec: { template: { spec: { containers: { resources: { requests?: { cpu?: string } } }[] } } };
}

interface Pod {
  spec: { initContainers?: { name: string; image: string; restartPolicy?: string }[] };
}

const heading = (text: string): void => console.log(`\n# ${text}`);
const echo = (args: string[], output: string, program = 'kubectl'): void =>
  console.log(`$ ${program} ${args.join(' ')}\n${output.trimEnd()}`);

async function show(plane: ControlPlane, ...args: string[]): Promise<void> {
  echo(args, await plane.kubectl(args));
}

/** Resolves to the output, also if the command ends with 1 for its findings. */
async function webhookset({ kubeconfig }: ControlPlane, args: string[]): Promise<string> {
  const env = { ...process.env, KUBEBUILDER_ASSETS: await binaries() };
  return new Promise((resolve, reject) => {
    execFile(
      process.execPath,
      [COMMAND, ...args, `--kubeconfig=${kubeconfig}`],
      { env },
      (_, stdout, stderr) => (stdout ? resolve(stdout) : reject(new Error(`webhookset: ${stderr.trim()}`))),
    );
  });
}

const createDeployment = (name: string, replicas: number): string[] =>
  `create deployment ${name} -n demo --image=nginx --replicas=${replicas}`.split(' ');

async function startOperator(plane: ControlPlane): Promise<Daemon> {
  const operator = await LocalOperator.prepare({
    command: COMMAND,
    kubeconfig: await plane.kubeconfigFor(NAMESPACE, 'webhookset'),
    log: join(plane.dir, 'operator.log'),
  });
  return operator.start();
}

async function applySample(plane: ControlPlane): Promise<void> {
  heading('Apply three mutating webhooks and a validating one');
  await plane.kubectl(['create', 'namespace', 'demo']);
  await plane.kubectl(['label', 'namespace', 'demo', 'webhookset.dev/demo=true']);
  await show(plane, 'apply', '-f', SAMPLE);
  await show(plane, 'wait', '--for=condition=Ready', 'webhookset/demo');
  await show(plane, 'get', 'webhooksets');

  heading('Each webhook has its own registration and its own Lease');
  await show(plane, 'get', REGISTRATIONS, '-l', `${SET_LABEL}=demo`);
  await show(plane, 'get', 'leases', '-n', NAMESPACE, '-l', `${SET_LABEL}=demo`);
}

// The API server takes up to a second to act on a registration, so these steps wait with dry runs.

async function showMutation(plane: ControlPlane, operator: Daemon): Promise<void> {
  heading('A new Deployment gets a label, an annotation and a CPU request');
  const args = createDeployment('web', 2);
  const create = async (...flags: string[]): Promise<object> => {
    const { metadata, spec } = parse(await plane.kubectl([...args, '-o', 'yaml', ...flags])) as Deployment;
    const requests = spec.template.spec.containers[0]?.resources.requests;
    if (!metadata.labels.team || !requests?.cpu) throw new Error('the Deployment was not mutated');
    return { labels: metadata.labels, annotations: metadata.annotations, requests };
  };
  await operator.until(() => create('--dry-run=server'));
  echo(args, stringify(await create()));
}

async function showSidecar(plane: ControlPlane, operator: Daemon): Promise<void> {
  heading('A Pod that asks for it gets a sidecar');
  const args = 'run api -n demo --image=nginx --annotations=example.com/ship-logs=true --save-config'.split(
    ' ',
  );
  const create = async (...flags: string[]): Promise<object> => {
    const { spec } = parse(await plane.kubectl([...args, '-o', 'yaml', ...flags])) as Pod;
    if (!spec.initContainers) throw new Error('the Pod got no sidecar');
    return {
      initContainers: spec.initContainers.map(({ name, image, restartPolicy }) => ({
        name,
        image,
        restartPolicy,
      })),
    };
  };
  await operator.until(() => create('--dry-run=server'));
  echo(args, stringify(await create()));
}

async function showExplanation(plane: ControlPlane): Promise<void> {
  heading('Who changed my Pod?');
  const args = ['explain', 'pod/api', '-n', 'demo'];
  echo(args, await webhookset(plane, args), 'webhookset');
}

async function showDenial(plane: ControlPlane, operator: Daemon): Promise<void> {
  heading('One with too many replicas is denied');
  const args = createDeployment('huge', 50);
  const denial = async (...flags: string[]): Promise<string> => {
    const answer = await plane.kubectl([...args, ...flags]).catch(messageOf);
    if (!answer.includes('denied request')) throw new Error(`the Deployment was not denied: ${answer}`);
    return answer;
  };
  await operator.until(() => denial('--dry-run=server'));
  echo(args, await denial());
}

async function showAudit(plane: ControlPlane, operator: Daemon): Promise<void> {
  heading('A new webhook starts as a shadow, and an audit finds what it would change');
  await show(plane, 'apply', '-f', SHADOW_SAMPLE);
  await show(plane, 'wait', '--for=condition=Ready', 'webhookset/trial');
  const args = ['audit', 'trial'];
  await operator.until(async () => {
    const report = await webhookset(plane, args);
    if (!/Mutate +Deployment web/.test(report)) throw new Error(`the audit found no change: ${report}`);
    echo(args, report, 'webhookset');
  });
}

async function showShadow(plane: ControlPlane, operator: Daemon): Promise<void> {
  heading('The shadow leaves a new Deployment as it is, and counts it');
  const image = 'jsonpath={.spec.template.spec.containers[0].image}';
  await show(plane, ...createDeployment('cart', 1), '-o', image);
  const mutated = 'jsonpath={.status.webhooks[0].shadow.mutated}';
  await operator.until(async () => {
    if (!Number(await plane.kubectl(['get', 'webhookset', 'trial', '-o', mutated])))
      throw new Error('the shadow has counted nothing');
  });
  const args = ['status', 'trial'];
  echo(args, await webhookset(plane, args), 'webhookset');
}

async function stayUp(plane: ControlPlane, operator: Daemon): Promise<void> {
  const interrupted = new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
  heading(`Running until Ctrl-C, with logs in ${plane.dir}. In another terminal:`);
  console.log(`export KUBECONFIG="${plane.kubeconfig}" PATH="${await binaries()}:$PATH"`);
  await Promise.race([interrupted, operator.exited]);
  if (!operator.running) throw operator.failure('exited');
}

async function demo(stay: boolean): Promise<void> {
  heading('Start etcd, kube-apiserver and kube-controller-manager on loopback, and install config/default');
  const plane = await startControlPlane();
  let operator: Daemon | undefined;
  try {
    await plane.install();
    heading("Start the operator under its ServiceAccount's RBAC");
    operator = await startOperator(plane);
    await applySample(plane);
    await showMutation(plane, operator);
    await showSidecar(plane, operator);
    await showExplanation(plane);
    await showDenial(plane, operator);
    await showAudit(plane, operator);
    await showShadow(plane, operator);
    if (stay) await stayUp(plane, operator);
  } finally {
    heading('Clean up');
    await operator?.stop();
    await plane.stop();
  }
}

try {
  process.chdir(ROOT);
  await demo(process.argv.includes('--stay'));
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
