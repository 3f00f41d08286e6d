import type { Stored } from '../kube/resource.js';
import type { Api } from '../kube/read-many.js';
import { allowManyListeners } from '../kube/signals.js';
import { watch } from '../kube/watch.js';
import { FIELD_MANAGER } from '../kube/write.js';
import { MARKS } from '../manifest/annotations.js';
import { messageOf } from '../manifest/errors.js';
import { hashOf } from './intent.js';
import type { Interest } from './outcome.js';

interface Watched {
  /** By owner UID: whether the object is a source to it. */
  owners: Map<string, boolean>;
  gist?: string;
}

interface KindWatch {
  /** By namespace and name. Nothing is kept of any other object. */
  objects: Map<string, Watched>;
  stop: AbortController;
}

export interface Listener {
  wake(uid: string, cause: 'watch' | 'recheck'): void;
  warn(message: string): void;
}

const kindKey = ({ group, kind }: Interest): string => `${group}/${kind}`;
const objectKey = ({ namespace = '', name }: { namespace?: string; name: string }): string =>
  `${namespace}/${name}`;

/** What drift or a deletion changes in a member's metadata, and what a status update does not. */
function gistOf({ metadata }: Stored): string {
  const ours = metadata.managedFields?.filter(({ manager }) => manager === FIELD_MANAGER);
  const marks = MARKS.map((mark) => metadata.annotations?.[mark]);
  return hashOf([metadata.uid, metadata.deletionTimestamp, marks, ours?.map(({ fieldsV1 }) => fieldsV1)]);
}

/** One metadata watch for each kind that any owner has members or sources of. */
export class Watches {
  private readonly kinds = new Map<string, KindWatch>();
  private readonly interests = new Map<string, Interest[]>();

  constructor(
    private readonly api: Api,
    private readonly namespace: string,
    private readonly listener: Listener,
  ) {}

  /** Replaces an owner's interests. */
  set(uid: string, interests: Interest[]): void {
    const before = this.interests.get(uid) ?? [];
    const news = interests.some((interest) => !this.find(interest)?.owners.has(uid));
    for (const interest of before) this.find(interest)?.owners.delete(uid);
    for (const interest of interests) {
      const { objects } = this.kinds.get(kindKey(interest)) ?? this.start(interest);
      const watched = objects.get(objectKey(interest)) ?? { owners: new Map<string, boolean>() };
      watched.owners.set(uid, interest.source || watched.owners.get(uid) === true);
      objects.set(objectKey(interest), watched);
    }
    for (const interest of before) this.dropUnwanted(interest);
    if (interests.length > 0) this.interests.set(uid, interests);
    else this.interests.delete(uid);
    // It may have changed between the step's read and now.
    if (news) this.listener.wake(uid, 'recheck');
  }

  stop(): void {
    for (const { stop } of this.kinds.values()) stop.abort();
  }

  private find(interest: Interest): Watched | undefined {
    return this.kinds.get(kindKey(interest))?.objects.get(objectKey(interest));
  }

  private dropUnwanted(interest: Interest): void {
    const kind = this.kinds.get(kindKey(interest));
    if (!kind || this.find(interest)?.owners.size !== 0) return;
    kind.objects.delete(objectKey(interest));
    if (kind.objects.size > 0) return;
    kind.stop.abort();
    this.kinds.delete(kindKey(interest));
  }

  private start(interest: Interest): KindWatch {
    const { listener, namespace } = this;
    const objects = new Map<string, Watched>();
    const stop = new AbortController();
    const api = { ...this.api, client: this.api.client.with({ signal: allowManyListeners(stop.signal) }) };
    void watch(api, {
      group: interest.group,
      kind: interest.kind,
      namespace,
      depth: 'metadata',
      onSync: () => {
        for (const watched of objects.values()) {
          watched.gist = undefined;
          for (const uid of watched.owners.keys()) listener.wake(uid, 'recheck');
        }
      },
      onChange: (object, gone) => {
        const watched = objects.get(objectKey(object.metadata));
        if (!watched) return;
        const gist = gone ? undefined : gistOf(object);
        const changed = gone || gist !== watched.gist;
        watched.gist = gist;
        for (const [uid, source] of watched.owners) if (source || changed) listener.wake(uid, 'watch');
      },
      onError: (error) => listener.warn(`cannot watch ${interest.kind}: ${messageOf(error)}`),
    });
    const started = { objects, stop };
    this.kinds.set(kindKey(interest), started);
    return started;
  }
}
