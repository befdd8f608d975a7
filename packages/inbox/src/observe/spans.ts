// Spans around what a user's code does. Until an SDK is registered, they are no-ops.
import type { BatchResult, Message, Publisher, TraceContext } from '@acklast/core';
import {
  context,
  propagation,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { safeMessage } from './redact.js';

export const tracer = trace.getTracer('acklast');
const MAX_LINKS = 128;

export function failSpan(span: Span, error: unknown): void {
  span.setStatus({ code: SpanStatusCode.ERROR, message: safeMessage(error) }).end();
}

function failWith(span: Span, error: unknown): never {
  failSpan(span, error);
  throw error;
}

/** Ends the span as failed if `work` throws. */
async function failing<T>(span: Span, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    return failWith(span, error);
  }
}

export function activeTrace(): TraceContext | undefined {
  const carrier: Partial<TraceContext> = {};
  propagation.inject(context.active(), carrier);
  const { traceparent, tracestate } = carrier;
  return traceparent ? { traceparent, tracestate } : undefined;
}

/**
 * Runs a handler's call in a span. For one message, its parent is the producer's span, or else the
 * caller's. For several, it links to their producers' spans. `call` returns its failure, if any.
 */
export function inHandlerSpan<Failure extends { readonly error: unknown }>(
  inbox: string,
  messages: readonly Message[],
  call: () => Promise<Failure | undefined>,
  isFault: (failure: Failure) => boolean,
): Promise<Failure | undefined> {
  const producerOf = ({ delivery }: Message) =>
    delivery.trace ? propagation.extract(ROOT_CONTEXT, delivery.trace) : ROOT_CONTEXT;
  const only = messages.length === 1 ? messages[0] : undefined;
  const isCallers = only?.caller && !only.delivery.trace;
  const parent = isCallers ? context.active() : only ? producerOf(only) : ROOT_CONTEXT;
  const linked = only
    ? []
    : messages.slice(0, MAX_LINKS).flatMap((each) => trace.getSpanContext(producerOf(each)) ?? []);
  const attributes = {
    'messaging.operation.name': 'process',
    'messaging.destination.name': messages[0]?.source,
    'messaging.consumer.group.name': inbox,
    ...(only
      ? { 'messaging.message.id': only.id }
      : { 'messaging.batch.message_count': messages.length }),
  };
  const links = linked.map((each) => ({ context: each }));
  const options = { kind: SpanKind.CONSUMER, attributes, links };
  const name = `process ${messages[0]?.source ?? inbox}`;
  return tracer.startActiveSpan(name, options, parent, (span) =>
    call().then(
      (failure) => {
        if (failure && isFault(failure)) failSpan(span, failure.error);
        else span.end();
        return failure;
      },
      (error: unknown) => failWith(span, error),
    ),
  );
}

export function endSettleSpan(
  span: Span,
  { applied, refused, duplicates, parked }: BatchResult,
): void {
  const counts = { applied, refused, duplicates, parked: parked.length };
  for (const [name, count] of Object.entries(counts)) span.setAttribute(`acklast.${name}`, count);
  span.end();
}

export function startSettleSpan(source: string, size: number, system?: string): Span {
  const attributes = {
    'messaging.system': system,
    'messaging.operation.name': 'settle',
    'messaging.destination.name': source,
    'messaging.batch.message_count': size,
  };
  return tracer.startSpan(`settle ${source}`, { attributes }, ROOT_CONTEXT);
}

export async function inSettleSpan(
  source: string,
  size: number,
  settle: () => Promise<BatchResult>,
): Promise<BatchResult> {
  const span = startSettleSpan(source, size);
  const batch = await failing(span, settle);
  endSettleSpan(span, batch);
  return batch;
}

export function tracedPublisher(
  publisher: Publisher,
  name = publisher.name ?? publisher.description,
): Publisher {
  const at = publisher.at?.bind(publisher);
  return {
    description: publisher.description,
    waitsPerKey: publisher.waitsPerKey,
    at: at && ((route) => tracedPublisher(at(route))),
    close: () => publisher.close(),
    async publish(messages) {
      const attributes = {
        'messaging.operation.name': 'send',
        'messaging.destination.name': name,
        'messaging.batch.message_count': messages.length,
      };
      const options = { kind: SpanKind.PRODUCER, attributes };
      const span = tracer.startSpan(`send ${name}`, options, ROOT_CONTEXT);
      await failing(span, () => publisher.publish(messages));
      span.end();
    },
  };
}
