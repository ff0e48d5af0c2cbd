// What a built plugin gets for `import ... from 'webhookset'`.
export * from '../../../index.js';
