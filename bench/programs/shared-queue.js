// An operator on @dot-i/k8s-operator, whose handler takes as long as each ConfigMap says.
import process from 'node:process';
import { setTimeout as sleep } from 'node:timers/promises';
import k8sOperator from '@dot-i/k8s-operator';

class Sleeper extends k8sOperator.default {
  init() {
    const handle = async ({ object: { metadata, data } }) => {
      process.send({ started: metadata.name });
      await sleep(Number(data?.ms ?? 0));
    };
    return this.watchResource('', 'v1', 'configmaps', handle, process.env.NAMESPACE);
  }
}

await new Sleeper().start();
