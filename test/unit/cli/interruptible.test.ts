import { expect } from 'chai';
import * as z from 'zod';
import { interruptible } from '../../../src/tools/check/interruptible.js';
import { defineConversion } from '../../../src/index.js';
import { convert, mutate, validate } from '../../../src/testing/index.js';
import { rejection } from '../../support/wait.js';
import { conversion, crdOf, schemas } from '../conversion/widgets.js';

const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'w' }, spec: {} };
const pluginOf = (init) => ({ name: 'mine', config: z.any(), init });
function loop() {
  for (;;);
}

describe('a plugin under check', () => {
  const versions = conversion.versions.map((version) => ({ ...version, toHub: loop }));
  const converter = defineConversion({ name: 'mine', hub: conversion.hub, versions });

  for (const [where, plugin, call] of [
    ['init', pluginOf(loop), (plugin) => mutate(plugin, widget)],
    ['mutate', pluginOf(() => ({ mutate: loop })), (plugin) => mutate(plugin, widget)],
    ['validate', pluginOf(async () => ({ validate: loop })), (plugin) => validate(plugin, widget)],
    ['toHub', converter, (plugin) => convert(plugin, widget, conversion.hub, { crds: [crdOf(schemas)] })],
  ]) {
    it(`is stopped in an endless loop in ${where}`, async () =>
      expect((await rejection(call(interruptible(plugin, 100)))).message).to.include('endless loop'));
  }

  it('keeps the `this` of its handler', async () => {
    class Refuser {
      #reason = 'mine';
      validate() {
        return { deny: this.#reason };
      }
    }
    const { denial } = await validate(interruptible(pluginOf(() => new Refuser())), widget);
    expect(denial.message).to.equal('mine');
  });
});
