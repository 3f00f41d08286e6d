// What an owner records of its ledger, so that a lost one is not taken for one that never was.
import { textAt } from '../../../manifest/object.js';
import { uidSuffix } from '../owner/id.js';
import { LEDGER_NOTE_PREFIX } from '../owner/intent.js';
import { hasFinalizer, type ReconcileContext } from './context.js';

/** `finalized` is written before the ledger is deleted, and outlives it. */
type LedgerNote = 'created' | 'finalized';

export const ledgerNoteKey = ({ id }: ReconcileContext): string => LEDGER_NOTE_PREFIX + id.namespace;

/** From `status.inventory`, or else the annotation. Both name the UID, so a copy of the owner inherits no record. */
export function ledgerNoteOf(context: ReconcileContext): LedgerNote | undefined {
  const { handle, id } = context;
  if (!hasFinalizer(context)) return undefined;
  const [note, uid] = handle.current?.metadata.annotations?.[ledgerNoteKey(context)]?.split(':') ?? [];
  if (uid === uidSuffix(handle.id.uid) && (note === 'created' || note === 'finalized')) return note;
  const named = (field: string): string | undefined => textAt(handle.current, 'status', 'inventory', field);
  return named('name') === id.name && named('namespace') === id.namespace ? 'created' : undefined;
}

export function writeLedgerNote(context: ReconcileContext, note: LedgerNote): Promise<void> {
  const annotations = { [ledgerNoteKey(context)]: `${note}:${uidSuffix(context.handle.id.uid)}` };
  return context.handle.patch(context.api, () => ({ metadata: { annotations } }));
}
