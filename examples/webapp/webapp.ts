// A database, a migration, and then the application. A backup comes before any deletion.
import type { Owner, ReconcilerOptions } from 'kube-inventory/operator';

export type WebApp = Owner & { spec: { image: string } };

export const webApp = (ledgerNamespace: string, backupUrl: string): ReconcilerOptions<WebApp> => ({
  ledgerNamespace,
  // No ownerReferences: with them, a foreground delete would take the database before its backup.
  settings: () => ({ wait: true, adopt: true }),

  async render({ metadata: { name }, spec: { image } }, { seed }) {
    const db = `${name}-db`;
    const stringData = { PGHOST: db, PGDATA: '/data/pg', POSTGRES_PASSWORD: (await seed()).toString('hex') };
    const pod = (app: string, main: object, restartPolicy = 'Always') => ({
      metadata: { labels: { app } },
      spec: {
        restartPolicy,
        containers: [{ name: 'main', envFrom: [{ secretRef: { name: db } }], ...main }],
      },
    });
    const run = (app: string, main: object) => ({
      selector: { matchLabels: { app } },
      template: pod(app, main),
    });
    const expose = (app: string, port: number) => ({ selector: { app }, ports: [{ port }] });
    // The volume outlives its owner, so the password does too. `adopt` hands it to the next of this name.
    const lasting = { 'kube-inventory.dev/keep': 'true', 'kube-inventory.dev/create-only': 'true' };
    const after = (member: string) => ({ 'kube-inventory.dev/depends-on': member });
    const object = (apiVersion: string, kind: string, name: string, spec: object, annotations = {}) => ({
      apiVersion,
      kind,
      metadata: { name, annotations },
      spec,
    });

    const postgres = { image: 'postgres:17', volumeMounts: [{ name: 'data', mountPath: '/data' }] };
    const disk = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    const storage = { serviceName: db, volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: disk }] };
    const template = pod(`${name}-migrate`, { image, args: ['migrate'] }, 'Never');
    const again = { ...after(`statefulset/${db}`), 'kube-inventory.dev/recreate': 'true' };
    return [
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: db, annotations: lasting }, stringData },
      object('v1', 'Service', db, expose(db, 5432)),
      object('apps/v1', 'StatefulSet', db, { ...run(db, postgres), ...storage }),
      object('batch/v1', 'Job', `${name}-migrate`, { backoffLimit: 0, template }, again),
      object('apps/v1', 'Deployment', name, run(name, { image }), after(`job/${name}-migrate`)),
      object('v1', 'Service', name, expose(name, 80)),
    ];
  },

  status({ owner: { metadata }, members }) {
    const { health = 'waiting', healthMessage: message } = members.find(({ kind }) => kind === 'Job') ?? {};
    const reason = { ready: 'Done', waiting: 'Pending', failed: 'Failed' }[health];
    return {
      fields: { url: `http://${metadata.name}.${metadata.namespace}.svc` },
      conditions: [{ type: 'Migrated', status: health === 'ready' ? 'True' : 'False', reason, message }],
    };
  },

  async finalize({ metadata: { namespace, name } }, { signal }) {
    const { ok, status } = await fetch(`${backupUrl}/${namespace}/${name}`, { method: 'PUT', signal });
    if (!ok) throw new Error(`the backup service answered ${status}`);
    return status === 202 ? { retryAfterMs: 5000, message: 'the backup is running' } : undefined;
  },
});
