// For --import: makes the command a laptop, which has no route to the addresses in UNROUTED, even if it runs on a node.
import { Socket } from 'node:net';
import process from 'node:process';

const unrouted = process.env.UNROUTED.split(',');
const { connect } = Socket.prototype;

Socket.prototype.connect = function (...args) {
  const { host } = args.flat()[0];
  if (!unrouted.includes(host)) return connect.apply(this, args);
  const error = Object.assign(new Error(`connect ENETUNREACH ${host}`), { code: 'ENETUNREACH' });
  process.nextTick(() => this.destroy(error));
  return this;
};
