// The Events that tell an owner's user what a step did, and what it left behind.
import { isContainer } from '../../../inventory/member/containers.js';
import type { Change, Skipped } from '../../../inventory/result.js';
import { withDeadline } from '../../../kube/signals.js';
import { messageOf } from '../../../manifest/errors.js';
import { describe } from '../../../manifest/identity.js';
import { listSome } from '../../../messages/list.js';
import { masker } from '../../../messages/mask.js';
import type { ReconcileContext } from '../step/context.js';
import { REPORT_TIMEOUT_MS } from '../step/deadlines.js';
import { identityOfChange } from '../step/fights.js';
import type { StepResult } from '../step/result.js';

const DELETE_CONTENTS =
  '. For later owners, to delete a Namespace or CRD and the data of others in it, set dangerousDeleteContents: true';

/** Nobody asked for these to stay. */
const isUnwanted = ({ reason }: Change): boolean =>
  reason === 'in-use' || reason === 'protected' || reason === 'replaced';

/** An Event names only a few objects, and a Namespace is the reason why its limits stay. */
const containersFirst = (changes: readonly Change[]): Change[] =>
  changes.toSorted(
    (a, b) => Number(isContainer(identityOfChange(b))) - Number(isContainer(identityOfChange(a))),
  );

const sentences = (objects: readonly (Change | Skipped)[], fate: string): string =>
  listSome(
    objects.map((object) => `${describe(object)} is ${fate}${object.message ? `: ${object.message}` : ''}`),
    3,
    '; ',
  );

/** What the status says too, or is as it was asked for, is told only with `news`: a restart must not repeat it. */
export function addEventsOf(
  { state: { events } }: ReconcileContext,
  result: StepResult,
  news: boolean,
): void {
  const { changes, skipped = [], rolledOut, rendered } = result;
  const found = (type: 'Normal' | 'Warning', reason: string, message: string): void => {
    if (message) events.addFinding({ type, reason, message });
  };
  const released = changes.filter(({ action }) => action === 'released');
  const left = containersFirst(released.filter(isUnwanted));
  const full = left.some((change) => change.reason === 'in-use' && isContainer(identityOfChange(change)));
  found(
    'Warning',
    'LeftBehind',
    sentences(left, 'not deleted, and no longer tracked') + (full ? DELETE_CONTENTS : ''),
  );
  found(
    'Normal',
    'Released',
    sentences(
      released.filter((change) => !isUnwanted(change)),
      'released',
    ),
  );
  found(
    'Warning',
    'Skipped',
    sentences(
      skipped.filter(({ reason }) => reason !== 'hook'),
      'skipped',
    ),
  );
  if (news) {
    found(
      'Warning',
      'Held',
      sentences(
        containersFirst(changes.filter((change) => change.action === 'held' && isUnwanted(change))),
        'held',
      ),
    );
    found(
      'Normal',
      'Skipped',
      sentences(
        skipped.filter(({ reason }) => reason === 'hook'),
        'skipped',
      ),
    );
  }
  if (rolledOut && result.reason === 'Applied') {
    const message = rendered?.revision ? `${rendered.revision}: ${result.message}` : result.message;
    events.add({ type: 'Normal', reason: 'Applied', message });
  }
}

/** For text that the author's code made, which may quote a member's status. */
export function maskOf(
  { cache, handle }: ReconcileContext,
  { rendered }: Pick<StepResult, 'rendered'>,
): (message: string) => string {
  return masker(
    [rendered, cache.lastRenders.peek(handle.id.uid)?.output].flatMap((output) => output?.sensitive ?? []),
  );
}

export async function flushEvents(
  context: ReconcileContext,
  result: Pick<StepResult, 'rendered'>,
): Promise<void> {
  const { api, handle, state, warn } = context;
  // Not with the step's signal: what has happened must be told, also if the owner changes just now.
  await withDeadline({ timeoutMs: REPORT_TIMEOUT_MS }, async (signal) => {
    for (const recorder of [state.authorsEvents, state.events])
      await recorder
        .flush(api.client.with({ signal }), handle.id, maskOf(context, result))
        .catch((error: unknown) => warn(`cannot write an Event: ${messageOf(error)}`));
  });
}
