import { withoutPathSecrets } from '../common/secret-path.js';
import type { RemoteRoute, Route } from '../server/route.js';
import type { WebhookServer } from '../server/server.js';

/** Keeps each route under its plain path, and gives it to the server only at the paths that are open for it. */
export class Routes {
  private readonly routes = new Map<string, Route | RemoteRoute>();
  private readonly opened = new Map<string, Set<string>>();

  constructor(private readonly server: Pick<WebhookServer, 'setRoute' | 'deleteRoute'>) {}

  set(plain: string, route: Route | RemoteRoute): void {
    for (const path of this.opened.get(plain) ?? []) this.server.setRoute(path, route);
    this.routes.set(plain, route);
  }

  delete(plain: string): void {
    for (const path of this.opened.get(plain) ?? []) this.server.deleteRoute(path);
    this.routes.delete(plain);
  }

  open(path: string): void {
    const plain = withoutPathSecrets(path);
    this.opened.set(plain, (this.opened.get(plain) ?? new Set<string>()).add(path));
    const route = this.routes.get(plain);
    if (route) this.server.setRoute(path, route);
  }

  close(path: string): void {
    const plain = withoutPathSecrets(path);
    const paths = this.opened.get(plain);
    if (paths?.delete(path) && paths.size === 0) this.opened.delete(plain);
    this.server.deleteRoute(path);
  }
}
