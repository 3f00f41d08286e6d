import type { Depth, Page, Query, Reader } from '../../../kube/reader.js';
import { refTo, type Metadata, type Ref, type Stored } from '../../../kube/resource.js';
import { keyOf, type Identity } from '../../../manifest/identity.js';
import type { Answer, Cache, ListInterest, ListReply, Replies, Reply } from '../api/loop-link.js';
import { revisionOf, type Revision } from '../api/revision.js';

/** As much of the cache as a step may use. */
export type Shortcuts = Partial<Pick<Cache, 'get' | 'list' | 'count'>>;

const keyOfList = ({ group, kind, namespace, selector = '' }: Omit<ListInterest, 'role'>): string =>
  keyOf({ group, kind, namespace, name: selector });

/**
 * The reader of one step. It notes what the step first saw of each object, since anything else is news to that
 * step, and what the server last said of it, for the cache.
 */
export class ReadLog implements Replies {
  shortcuts: Shortcuts = {};
  private readonly first = new Map<string, Metadata | undefined>();
  private readonly last = new Map<string, Reply>();
  private readonly lists = new Map<string, ListReply>();
  private readonly written = new Map<string, Metadata>();
  private readonly answers = new Map<string, Answer & { depth: Depth; account: string | undefined }>();

  /** For `Scope.wrapReader`. */
  readonly wrap = (live: Reader, account?: string): Reader => ({
    get: async (ref, depth) => {
      const answer = this.answerFor(ref, depth, account);
      if (!answer) return this.note({ ref, object: await live.get(ref, depth), depth, account });
      this.answers.delete(keyOf(ref));
      this.noteFirst(ref, answer.object);
      return answer.object;
    },
    knows: (ref, depth) => this.answerFor(ref, depth, account) !== undefined,
    count: (endpoint, namespace) => this.shortcuts.count?.(endpoint, namespace),
    pages: (query) => this.pages(live, query, account),
  });

  /** For `Scope.onApplied`. */
  readonly noteApplied = (ref: Ref, object: Stored, depth: Depth): void => {
    const key = keyOf(ref);
    this.written.set(key, object.metadata);
    this.answers.delete(key);
    this.last.set(key, { ref, object, depth, account: this.last.get(key)?.account });
  };

  /** The next read of this object gets the server's last reply again. */
  reuseOnce(ref: Ref): void {
    const reply = this.about(ref);
    if (reply) this.answers.set(keyOf(ref), reply);
  }

  /** For a step that starts again. */
  clear(): void {
    this.shortcuts = {};
    for (const noted of [this.first, this.last, this.lists, this.written, this.answers]) noted.clear();
  }

  about(identity: Identity): Reply | undefined {
    return this.last.get(keyOf(identity));
  }

  toList(list: ListInterest): ListReply | undefined {
    return this.lists.get(keyOfList(list));
  }

  /** As the step first saw it. */
  metadataOf(identity: Identity): Metadata | undefined {
    return this.first.get(keyOf(identity));
  }

  /** As the step first saw it. Undefined if it did not read it. */
  revisionOf(identity: Identity): Revision | undefined {
    const key = keyOf(identity);
    return this.first.has(key) ? revisionOf(this.first.get(key)) : undefined;
  }

  /** Undefined if the step did not write it. */
  appliedRevisionOf(identity: Identity): Revision | undefined {
    const metadata = this.written.get(keyOf(identity));
    return metadata && revisionOf(metadata);
  }

  private async *pages(live: Reader, query: Query, account: string | undefined): AsyncGenerator<Page> {
    const { endpoint, namespace, depth, labelSelector: selector, fieldSelector } = query;
    const refOf = ({ metadata }: Stored): Ref => refTo(endpoint, metadata.namespace ?? '', metadata.name);
    const cached = this.shortcuts.list?.(query, account);
    if (cached) {
      for (const object of cached) this.noteFirst(refOf(object), object);
      yield { items: cached, resourceVersion: '', remaining: 0 };
      return;
    }
    const items: Metadata[] = [];
    for await (const page of live.pages(query)) {
      for (const object of page.items) {
        this.note({ ref: refOf(object), object, depth, account });
        items.push(object.metadata);
      }
      yield page;
    }
    if (!fieldSelector) this.lists.set(keyOfList({ ...endpoint, namespace, selector }), { items, account });
  }

  /** An answer is held from `knows` until `get`. */
  private answerFor(ref: Ref, depth: Depth, account: string | undefined): Answer | undefined {
    const key = keyOf(ref);
    const held = this.answers.get(key);
    if (held?.depth === depth && held.account === account) return held;
    const answer = this.written.has(key) ? undefined : this.shortcuts.get?.(ref, depth, account);
    if (answer) this.answers.set(key, { object: answer.object, depth, account });
    return answer;
  }

  private note(reply: Reply): Stored | undefined {
    const { ref, object, depth } = reply;
    this.noteFirst(ref, object);
    const before = this.about(ref);
    const sameVersion = before?.object?.metadata.resourceVersion === object?.metadata.resourceVersion;
    if (!before || !sameVersion || depth === 'whole') this.last.set(keyOf(ref), reply);
    return object;
  }

  private noteFirst(ref: Ref, object: Stored | undefined): void {
    const key = keyOf(ref);
    if (!this.first.has(key)) this.first.set(key, object?.metadata);
  }
}
