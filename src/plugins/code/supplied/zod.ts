// What a built plugin gets for `import ... from 'zod'`.
export * from 'zod';
export { default } from 'zod';
