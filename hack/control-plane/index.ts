export { binaries, ROOT } from './binaries.js';
export { type ControlPlane, type ControlPlaneOptions, startControlPlane } from './control-plane.js';
export { freePort } from './ports.js';
export { Daemon, run } from './process.js';
