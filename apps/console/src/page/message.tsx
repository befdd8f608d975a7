// One parked message: what it is, and what became of it.
import type { Unparked } from '@acklast/postgres';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { MessageView } from '../api/parked.js';
import { useActions } from './action.js';
import { Badge, Facts, Link, Loaded, Time } from './parts.js';
import { type Attempt, Repairs } from './repairs.js';
import { counted, NOT_KEPT } from './text.js';
import { useCall } from './use-call.js';
import { Versions } from './versions.js';

export function MessagePane({ id }: { readonly id: string }): VNode {
  const { start, view } = useActions();
  const [attempt, setAttempt] = useState<Attempt>();
  return (
    <>
      <Loaded call={useCall('message', { id })}>
        {(message) =>
          message.status === 'parked' ? (
            <>
              <Message message={message} />
              <Repairs message={message} start={start} onAttempt={setAttempt} />
            </>
          ) : (
            <Gone unparked={message} attempt={attempt} />
          )
        }
      </Loaded>
      {view}
    </>
  );
}

function Message({ message }: { readonly message: MessageView }): VNode {
  const { id, reason, eventId, comparison, isText, isCut } = message;
  return (
    <>
      <Facts
        of={{
          Reason: <Badge kind={reason} />,
          Detail: message.detail,
          Event: eventId && <Link to={{ event: eventId }}>{eventId}</Link>,
          Key: message.key,
          Inbox: message.inbox,
          Parked: <Time at={message.parkedAt} />,
          Retry: message.retryRequested && 'requested',
        }}
      />
      {reason === 'conflict' && <h3>The two versions. The first one stands</h3>}
      {comparison && <Versions of={comparison} />}
      {reason === 'conflict' && !comparison && <p class="hint">The first one's {NOT_KEPT}.</p>}
      <h3>
        As received: {counted(message.bytes, 'byte')}
        {!isText && ', not UTF-8, in hex'}
      </h3>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <pre class="payload" tabIndex={0}>
        {message.payload}
      </pre>
      {isCut && (
        <p class="hint">
          This is its start; <code>acklast parked show {id} --raw</code> gives all of it.
        </p>
      )}
    </>
  );
}

/** Says only what the record shows. It does not say who acted, since that may be a lost try from here. */
function Gone({
  unparked,
  attempt,
}: {
  readonly unparked: Unparked;
  readonly attempt: Attempt | undefined;
}): VNode {
  const wasRetried = unparked.status === 'retried';
  const eventId = attempt?.as ?? (wasRetried ? unparked.eventId : null);
  return (
    <div id="gone">
      <p>
        It is no longer parked.{' '}
        {!attempt &&
          (wasRetried ? 'It was retried.' : 'It was discarded, or retried under a new event ID.')}
      </p>
      {eventId && <Outcome eventId={eventId} />}
    </div>
  );
}

function Outcome({ eventId }: { readonly eventId: string }): VNode {
  return (
    <Loaded call={useCall('event', { id: eventId })}>
      {({ records: [record] }) => (
        <p>
          The event <Link to={{ event: eventId }}>{eventId}</Link> is {!record && 'not '}on record
          {record && (
            <>
              {' '}
              as <Badge kind={record.outcome ?? record.state} />
            </>
          )}
          {record?.reason && `: ${record.reason}`}.
        </p>
      )}
    </Loaded>
  );
}
