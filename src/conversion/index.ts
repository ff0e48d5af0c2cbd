import { conversion } from '../api/conversion.js';
import { definePlugin } from '../server/plugin.js';
import { conversionHandler } from './handler.js';

export { checkRules } from './check.js';
export { checkConversion, conversionWarnings, misreadValues } from './warnings.js';

export const conversionPlugin = definePlugin({
  name: 'conversion',
  config: conversion,
  wants: { schemas: true },
  init: ({ config, schemas }) => conversionHandler(config, schemas),
});
