SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA acklast;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE acklast.activity (
    second timestamp with time zone NOT NULL,
    backend integer NOT NULL,
    inbox smallint NOT NULL,
    applied integer NOT NULL,
    refused integer NOT NULL,
    duplicates integer NOT NULL,
    parked integer NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE acklast.attempts (
    process uuid NOT NULL,
    inbox smallint NOT NULL,
    event_ids text[] NOT NULL COLLATE pg_catalog."C",
    started_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY acklast.attempts ALTER COLUMN event_ids SET STORAGE EXTERNAL;
CREATE TABLE acklast.balances (
    on_hand bigint NOT NULL,
    held bigint NOT NULL,
    version bigint NOT NULL,
    page bigint NOT NULL,
    sku text NOT NULL COLLATE pg_catalog."C",
    location text NOT NULL COLLATE pg_catalog."C",
    CONSTRAINT balances_held_check CHECK ((held >= 0))
)
WITH (fillfactor='40');
CREATE SEQUENCE acklast.batches
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE acklast.blockers (
    inbox smallint NOT NULL,
    event_id text NOT NULL COLLATE pg_catalog."C",
    reason text NOT NULL,
    payload bytea,
    envelope text NOT NULL,
    since timestamp with time zone NOT NULL,
    seen_at timestamp with time zone NOT NULL
);
CREATE TABLE acklast.inboxes (
    id smallint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    destination jsonb
);
CREATE TABLE acklast.markers (
    settled_at timestamp with time zone,
    batch bigint NOT NULL,
    inbox smallint NOT NULL,
    event_id text NOT NULL COLLATE pg_catalog."C",
    content text NOT NULL,
    reason text,
    detail text
);
CREATE VIEW acklast.events AS
 SELECT m.event_id,
        CASE
            WHEN (m.reason IS NULL) THEN 'applied'::text
            ELSE 'refused'::text
        END AS outcome,
    m.reason,
    m.settled_at,
    i.name AS inbox,
    (m.content)::json AS content,
    (m.detail)::json AS detail
   FROM (acklast.markers m
     JOIN acklast.inboxes i ON ((i.id = m.inbox)))
  WHERE (m.settled_at IS NOT NULL);
CREATE TABLE acklast.holds (
    placed_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    deadline timestamp with time zone,
    hold_id text NOT NULL COLLATE pg_catalog."C",
    event_id text COLLATE pg_catalog."C",
    state text NOT NULL,
    lines text NOT NULL
);
CREATE TABLE acklast.imports (
    event_id text NOT NULL COLLATE pg_catalog."C",
    batch bigint NOT NULL,
    mode text NOT NULL,
    imported_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL
);
ALTER TABLE acklast.inboxes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME acklast.inboxes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE acklast.journal (
    id bigint NOT NULL,
    written_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    entries text NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY acklast.journal ALTER COLUMN entries SET STORAGE EXTERNAL;
CREATE TABLE acklast.migrations (
    name text NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE VIEW acklast.movements AS
 SELECT ((j.e ->> 0) COLLATE "C") AS sku,
    ((j.e ->> 1) COLLATE "C") AS location,
    ((j.m ->> 0) COLLATE "C") AS event_id,
    ((j.m ->> 1) COLLATE "C") AS kind,
    ((j.m -> 2))::bigint AS on_hand,
    ((j.m -> 3))::bigint AS held,
    (j.page / 1024) AS batch,
    j.written_at
   FROM ( SELECT j_1.page,
            j_1.written_at,
            j_1.e,
            jsonb_array_elements((j_1.e -> 6)) AS m
           FROM ( SELECT journal.id AS page,
                    journal.written_at,
                    jsonb_array_elements((journal.entries)::jsonb) AS e
                   FROM acklast.journal) j_1) j;
CREATE TABLE acklast.outbox (
    inbox smallint NOT NULL,
    id bigint NOT NULL,
    messages integer NOT NULL,
    heads text NOT NULL,
    payloads text NOT NULL,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL
);
ALTER TABLE ONLY acklast.outbox ALTER COLUMN heads SET STORAGE EXTERNAL;
ALTER TABLE ONLY acklast.outbox ALTER COLUMN payloads SET STORAGE EXTERNAL;
ALTER TABLE acklast.outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME acklast.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE acklast.rejections (
    id bigint NOT NULL,
    inbox smallint NOT NULL,
    fingerprint bytea NOT NULL,
    status text DEFAULT 'parked'::text NOT NULL,
    reason text NOT NULL,
    detail text NOT NULL,
    event_id text COLLATE pg_catalog."C",
    content text,
    payload bytea,
    envelope text NOT NULL,
    parked_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    retry jsonb,
    CONSTRAINT rejections_status_check CHECK ((status = ANY (ARRAY['parked'::text, 'retried'::text, 'discarded'::text])))
);
CREATE VIEW acklast.parked AS
 SELECT r.id,
    r.reason,
    r.event_id,
    r.payload,
    i.name AS inbox,
    r.detail,
    r.parked_at
   FROM (acklast.rejections r
     JOIN acklast.inboxes i ON ((i.id = r.inbox)))
  WHERE (r.status = 'parked'::text);
CREATE TABLE acklast.pending (
    "position" bigint NOT NULL,
    inbox smallint NOT NULL,
    event_id text NOT NULL COLLATE pg_catalog."C",
    order_key text COLLATE pg_catalog."C",
    waiting boolean NOT NULL,
    processing boolean DEFAULT false NOT NULL,
    run_at timestamp with time zone NOT NULL,
    claims integer DEFAULT 0 NOT NULL,
    holder text,
    tries integer NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    error text,
    payload bytea,
    envelope text NOT NULL
);
ALTER TABLE acklast.pending ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME acklast.pending_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
ALTER TABLE acklast.rejections ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME acklast.rejections_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE acklast.relays (
    inbox smallint NOT NULL,
    holder uuid NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE VIEW acklast.stock AS
 SELECT balances.sku,
    balances.location,
    balances.on_hand,
    balances.held,
    (balances.on_hand - balances.held) AS available,
    balances.version
   FROM acklast.balances;
CREATE TABLE public.paid (
    "position" integer NOT NULL,
    id text,
    cents integer
);
CREATE SEQUENCE public.paid_position_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.paid_position_seq OWNED BY public.paid."position";
ALTER TABLE ONLY public.paid ALTER COLUMN "position" SET DEFAULT nextval('public.paid_position_seq'::regclass);
INSERT INTO acklast.activity VALUES ('2019-12-31 23:59:53.07725+00', 20331, 1, 20, 8, 1, 6);
INSERT INTO acklast.activity VALUES ('2019-12-31 23:59:55.07725+00', 20331, 1, 2, 1, 0, 0);
INSERT INTO acklast.activity VALUES ('2019-12-31 23:59:56.07725+00', 20500, 1, 1, 0, 0, 0);
INSERT INTO acklast.activity VALUES ('2019-12-31 23:59:57.07725+00', 20298, 1, 0, 0, 0, 1);
INSERT INTO acklast.activity VALUES ('2019-12-31 23:59:58.07725+00', 20597, 2, 0, 0, 0, 2);
INSERT INTO acklast.activity VALUES ('2019-12-31 23:59:58.07725+00', 20593, 2, 1, 1, 0, 2);
INSERT INTO acklast.activity VALUES ('2019-12-31 23:59:58.07725+00', 20298, 2, 0, 0, 0, 0);
INSERT INTO acklast.balances VALUES (9, 2, 3, 2048, 'spoon', 'default');
INSERT INTO acklast.balances VALUES (97, 6, 5, 2048, 'kettle', 'default');
INSERT INTO acklast.balances VALUES (9, 0, 3, 2048, 'mug', 'york');
INSERT INTO acklast.balances VALUES (2, 0, 2, 2048, 'théière 茶', 'default');
INSERT INTO acklast.balances VALUES (-2, 0, 2, 2048, 'vase', 'default');
INSERT INTO acklast.balances VALUES (0, 0, 4, 4096, 'fork', 'default');
INSERT INTO acklast.balances VALUES (38, 1, 15, 5120, 'mug', 'default');
INSERT INTO acklast.blockers VALUES (1, 'order-blocked', 'insufficient_stock', '\x7b226576656e744964223a226f726465722d626c6f636b6564222c22736b75223a226b6574746c65222c22756e697473223a3930307d', '{}', '2019-12-31 23:59:58.251388+00', '2019-12-31 23:59:58.251388+00');
INSERT INTO acklast.holds VALUES ('2019-12-31 23:59:53.526632+00', '2020-01-01 00:14:53.50925+00', 'dropped', 'hold-dropped', 'released', '[]');
INSERT INTO acklast.holds VALUES ('2019-12-31 23:59:53.526632+00', NULL, 'forever', 'hold-forever', 'open', '[{"sku":"kettle","units":4}]');
INSERT INTO acklast.holds VALUES ('2019-12-31 23:59:53.526632+00', '2083-05-18 03:33:13.50925+00', 'long', 'hold-long', 'open', '[{"sku":"kettle","units":2},{"sku":"mug","units":1}]');
INSERT INTO acklast.holds VALUES ('2019-12-31 23:59:53.526632+00', NULL, 'never', NULL, 'unseen', '[]');
INSERT INTO acklast.holds VALUES ('2019-12-31 23:59:53.526632+00', NULL, 'not-yet', NULL, 'released', '[]');
INSERT INTO acklast.holds VALUES ('2019-12-31 23:59:53.526632+00', '2020-01-01 00:14:53.50925+00', 'overdue', 'hold-overdue', 'open', '[{"sku":"spoon","units":2}]');
INSERT INTO acklast.holds VALUES ('2019-12-31 23:59:53.526632+00', '2020-01-01 00:14:53.50925+00', 'paid', 'hold-paid', 'confirmed', '[]');
INSERT INTO acklast.holds VALUES ('2019-12-31 23:59:53.526632+00', NULL, 'short', 'hold-short', 'refused', '[]');
INSERT INTO acklast.holds VALUES ('2019-12-31 23:59:53.526632+00', '2019-12-31 23:59:54.50925+00', 'expired', 'hold-expired', 'expired', '[{"sku":"mug","units":1}]');
INSERT INTO acklast.holds VALUES ('2019-12-31 23:59:53.526632+00', '2019-12-31 23:59:54.50925+00', 'gone', 'hold-gone', 'expired', '[{"sku":"fork","units":7}]');
INSERT INTO acklast.holds VALUES ('2019-12-31 23:59:53.526632+00', '2019-12-31 23:59:54.50925+00', 'late', 'hold-late', 'confirmed', '[]');
INSERT INTO acklast.imports VALUES ('import:1', 1, 'create', '2019-12-31 23:59:51.810961+00');
INSERT INTO acklast.inboxes OVERRIDING SYSTEM VALUE VALUES (1, 'stock', '{"name": "stock-outcomes", "broker": "nats://127.0.0.1:4222"}');
INSERT INTO acklast.inboxes OVERRIDING SYSTEM VALUE VALUES (2, 'payments', NULL);
INSERT INTO acklast.journal VALUES (1024, '2019-12-31 23:59:51.810961+00', '[["kettle","default",null,100,0,1,[["import:1","import",100,0]]],["mug","default",null,50,0,1,[["import:1","import",50,0]]],["mug","york",null,5,0,1,[["import:1","import",5,0]]],["théière 茶","default",null,3,0,1,[["import:1","import",3,0]]],["vase","default",null,1,0,1,[["import:1","import",1,0]]]]');
INSERT INTO acklast.journal VALUES (2048, '2019-12-31 23:59:53.526632+00', '[["kettle","default",1024,97,6,5,[["order-1","reserve",-2,0],["hold-forever","hold",0,4],["hold-long","hold",0,3],["confirm-part","confirm",-1,-1]]],["mug","default",1024,40,3,11,[["order-2","reserve",-3,0],["transfer","adjust",-5,0],["hold-long","hold",0,2],["release-part","release",0,-1],["hold-paid","hold",0,2],["confirm-paid","confirm",-2,-2],["hold-dropped","hold",0,2],["release-dropped","release",0,-2],["hold-expired","hold",0,1],["hold-late","hold",0,1]]],["mug","york",1024,9,0,3,[["order-2","reserve",-1,0],["transfer","adjust",5,0]]],["théière 茶","default",1024,2,0,2,[["order-2","reserve",-1,0]]],["vase","default",1024,-2,0,2,[["breakage","adjust",-3,0]]],["spoon","default",null,9,2,3,[["delivery","adjust",10,0],["count","count",-1,0],["hold-overdue","hold",0,2]]],["fork","default",null,7,7,2,[["count-blind","count",7,0],["hold-gone","hold",0,7]]]]');
INSERT INTO acklast.journal VALUES (3072, '2019-12-31 23:59:55.014813+00', '[["fork","default",2048,7,0,3,[["hold-gone","expiry",0,-7]]],["mug","default",2048,40,1,13,[["hold-expired","expiry",0,-1],["hold-late","expiry",0,-1]]]]');
INSERT INTO acklast.journal VALUES (4096, '2019-12-31 23:59:55.138035+00', '[["fork","default",3072,0,0,4,[["order-forks","reserve",-7,0]]],["mug","default",3072,39,1,14,[["confirm-late","confirm",-1,0]]]]');
INSERT INTO acklast.journal VALUES (5120, '2019-12-31 23:59:56.426749+00', '[["mug","default",4096,38,1,15,[["order-2-b","reserve",-1,0]]]]');
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'breakage', '{"type":"adjust","sku":"vase","units":-3}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'confirm-early', '{"type":"confirm","holdId":"never"}', 'unknown_hold', NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'confirm-excess', '{"type":"confirm","holdId":"long","sku":"kettle","units":9}', 'exceeds_hold', '{"short":[{"sku":"kettle","location":"default","units":9,"available":2}]}');
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'confirm-paid', '{"type":"confirm","holdId":"paid"}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'confirm-part', '{"type":"confirm","holdId":"long","sku":"kettle","units":1}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'count', '{"type":"count","expected":10,"sku":"spoon","units":9}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'count-blind', '{"type":"count","expected":null,"sku":"fork","units":7}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'count-stale', '{"type":"count","expected":10,"sku":"spoon","units":20}', 'count_mismatch', '{"onHand":9}');
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'delivery', '{"type":"adjust","sku":"spoon","units":10}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'hold-again', '{"type":"hold","holdId":"long","sku":"kettle","units":1}', 'hold_exists', NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'hold-dropped', '{"type":"hold","holdId":"dropped","sku":"mug","units":2}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'hold-expired', '{"type":"hold","holdId":"expired","ttlSeconds":1,"sku":"mug","units":1}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'hold-forever', '{"type":"hold","holdId":"forever","ttlSeconds":null,"sku":"kettle","units":4}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'hold-gone', '{"type":"hold","holdId":"gone","ttlSeconds":1,"sku":"fork","units":7}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'hold-late', '{"type":"hold","holdId":"late","ttlSeconds":1,"sku":"mug","units":1}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'hold-long', '{"type":"hold","holdId":"long","ttlSeconds":2000000000,"lines":[{"sku":"kettle","units":3},{"sku":"mug","units":2}]}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'hold-overdue', '{"type":"hold","holdId":"overdue","sku":"spoon","units":2}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'hold-paid', '{"type":"hold","holdId":"paid","sku":"mug","units":2}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'hold-short', '{"type":"hold","holdId":"short","sku":"mug","units":5000}', 'insufficient_stock', '{"short":[{"sku":"mug","location":"default","units":5000,"available":39}]}');
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'order-1', '{"sku":"kettle","units":2}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'order-2', '{"lines":[{"sku":"mug","units":3},{"sku":"mug","location":"york","units":1},{"sku":"théière 茶","units":1}]}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'order-short', '{"sku":"kettle","units":5000}', 'insufficient_stock', '{"short":[{"sku":"kettle","location":"default","units":5000,"available":98}]}');
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'order-unknown', '{"sku":"toaster","units":1}', 'unknown_sku', '{"short":[{"sku":"toaster","location":"default","units":1,"available":0}]}');
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'release-dropped', '{"type":"release","holdId":"dropped"}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'release-early', '{"type":"release","holdId":"not-yet"}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'release-paid', '{"type":"release","holdId":"paid"}', 'hold_closed', NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'release-part', '{"type":"release","holdId":"long","sku":"mug","units":1}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:53.526632+00', 2, 1, 'transfer', '{"type":"adjust","lines":[{"sku":"mug","units":-5},{"sku":"mug","location":"york","units":5}]}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:55.138035+00', 4, 1, 'confirm-gone', '{"type":"confirm","holdId":"gone"}', 'hold_expired', '{"short":[{"sku":"fork","location":"default","units":7,"available":0}]}');
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:55.138035+00', 4, 1, 'confirm-late', '{"type":"confirm","holdId":"late"}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:55.138035+00', 4, 1, 'order-forks', '{"sku":"fork","units":7}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:56.426749+00', 5, 1, 'order-2-b', '{"sku":"mug","units":1}', NULL, NULL);
INSERT INTO acklast.markers VALUES (NULL, 8, 2, 'failed', '{"account":"cy","cents":400,"id":"failed"}', NULL, NULL);
INSERT INTO acklast.markers VALUES (NULL, 8, 2, 'requested', '{"account":"di","cents":500,"id":"requested"}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:58.52326+00', 9, 2, 'declined', '{"account":"ann","cents":0,"id":"declined"}', 'nothing_to_pay', '{"account":"ann"}');
INSERT INTO acklast.markers VALUES (NULL, 9, 2, 'due', '{"account":"bob","cents":200,"id":"due"}', NULL, NULL);
INSERT INTO acklast.markers VALUES ('2019-12-31 23:59:58.52326+00', 9, 2, 'paid', '{"account":"ann","cents":100,"id":"paid"}', NULL, NULL);
INSERT INTO acklast.markers VALUES (NULL, 9, 2, 'waiting', '{"account":"bob","cents":300,"id":"waiting"}', NULL, NULL);
INSERT INTO acklast.markers VALUES (NULL, 10, 2, 'leased', '{"account":"ed","cents":600,"id":"leased"}', NULL, NULL);
INSERT INTO acklast.migrations VALUES ('001-ledger.sql', '2019-12-31 23:59:51.588301+00');
INSERT INTO acklast.outbox OVERRIDING SYSTEM VALUE VALUES (1, 1, 30, '[["EoUb27IXotvEWt3w.0","order-1"],["EoUb27IXotvEWt3w.1","order-2"],["EoUb27IXotvEWt3w.2","order-short"],["EoUb27IXotvEWt3w.3","order-unknown"],["EoUb27IXotvEWt3w.4","delivery"],["EoUb27IXotvEWt3w.5","transfer"],["EoUb27IXotvEWt3w.6","breakage"],["EoUb27IXotvEWt3w.7","count"],["EoUb27IXotvEWt3w.8","count-blind"],["EoUb27IXotvEWt3w.9","count-stale"],["EoUb27IXotvEWt3w.10","forever"],["EoUb27IXotvEWt3w.11","long"],["EoUb27IXotvEWt3w.12","long"],["EoUb27IXotvEWt3w.13","long"],["EoUb27IXotvEWt3w.14","long"],["EoUb27IXotvEWt3w.15","long"],["EoUb27IXotvEWt3w.16","overdue"],["EoUb27IXotvEWt3w.17","paid"],["EoUb27IXotvEWt3w.18","paid"],["EoUb27IXotvEWt3w.19","paid"],["EoUb27IXotvEWt3w.20","dropped"],["EoUb27IXotvEWt3w.21","dropped"],["EoUb27IXotvEWt3w.22","short"],["EoUb27IXotvEWt3w.23","not-yet"],["EoUb27IXotvEWt3w.24","never"],["EoUb27IXotvEWt3w.25","expired"],["EoUb27IXotvEWt3w.26","late"],["EoUb27IXotvEWt3w.27","gone"],["EoUb27IXotvEWt3w.28","order-negative"],["EoUb27IXotvEWt3w.29","order-huge"]]', '{"outcomeId":"EoUb27IXotvEWt3w.0","eventId":"order-1","type":"reserve","outcome":"applied","balances":[{"sku":"kettle","location":"default","onHand":98,"held":0,"available":98,"version":2}]}
{"outcomeId":"EoUb27IXotvEWt3w.1","eventId":"order-2","type":"reserve","outcome":"applied","balances":[{"sku":"mug","location":"default","onHand":47,"held":0,"available":47,"version":2},{"sku":"mug","location":"york","onHand":4,"held":0,"available":4,"version":2},{"sku":"théière 茶","location":"default","onHand":2,"held":0,"available":2,"version":2}]}
{"outcomeId":"EoUb27IXotvEWt3w.2","eventId":"order-short","type":"reserve","outcome":"refused","reason":"insufficient_stock","short":[{"sku":"kettle","location":"default","units":5000,"available":98}],"balances":[]}
{"outcomeId":"EoUb27IXotvEWt3w.3","eventId":"order-unknown","type":"reserve","outcome":"refused","reason":"unknown_sku","short":[{"sku":"toaster","location":"default","units":1,"available":0}],"balances":[]}
{"outcomeId":"EoUb27IXotvEWt3w.4","eventId":"delivery","type":"adjust","outcome":"applied","balances":[{"sku":"spoon","location":"default","onHand":10,"held":0,"available":10,"version":1}]}
{"outcomeId":"EoUb27IXotvEWt3w.5","eventId":"transfer","type":"adjust","outcome":"applied","balances":[{"sku":"mug","location":"default","onHand":42,"held":0,"available":42,"version":3},{"sku":"mug","location":"york","onHand":9,"held":0,"available":9,"version":3}]}
{"outcomeId":"EoUb27IXotvEWt3w.6","eventId":"breakage","type":"adjust","outcome":"applied","shortfall":[{"sku":"vase","location":"default","units":2}],"balances":[{"sku":"vase","location":"default","onHand":-2,"held":0,"available":-2,"version":2}]}
{"outcomeId":"EoUb27IXotvEWt3w.7","eventId":"count","type":"count","outcome":"applied","balances":[{"sku":"spoon","location":"default","onHand":9,"held":0,"available":9,"version":2}]}
{"outcomeId":"EoUb27IXotvEWt3w.8","eventId":"count-blind","type":"count","outcome":"applied","balances":[{"sku":"fork","location":"default","onHand":7,"held":0,"available":7,"version":1}]}
{"outcomeId":"EoUb27IXotvEWt3w.9","eventId":"count-stale","type":"count","outcome":"refused","reason":"count_mismatch","onHand":9,"balances":[]}
{"outcomeId":"EoUb27IXotvEWt3w.10","eventId":"hold-forever","type":"hold","holdId":"forever","outcome":"applied","balances":[{"sku":"kettle","location":"default","onHand":98,"held":4,"available":94,"version":3}]}
{"outcomeId":"EoUb27IXotvEWt3w.11","eventId":"hold-long","type":"hold","holdId":"long","outcome":"applied","balances":[{"sku":"kettle","location":"default","onHand":98,"held":7,"available":91,"version":4},{"sku":"mug","location":"default","onHand":42,"held":2,"available":40,"version":4}]}
{"outcomeId":"EoUb27IXotvEWt3w.12","eventId":"confirm-part","type":"confirm","holdId":"long","outcome":"applied","balances":[{"sku":"kettle","location":"default","onHand":97,"held":6,"available":91,"version":5}]}
{"outcomeId":"EoUb27IXotvEWt3w.13","eventId":"release-part","type":"release","holdId":"long","outcome":"applied","balances":[{"sku":"mug","location":"default","onHand":42,"held":1,"available":41,"version":5}]}
{"outcomeId":"EoUb27IXotvEWt3w.14","eventId":"confirm-excess","type":"confirm","holdId":"long","outcome":"refused","reason":"exceeds_hold","short":[{"sku":"kettle","location":"default","units":9,"available":2}],"balances":[]}
{"outcomeId":"EoUb27IXotvEWt3w.15","eventId":"hold-again","type":"hold","holdId":"long","outcome":"refused","reason":"hold_exists","balances":[]}
{"outcomeId":"EoUb27IXotvEWt3w.16","eventId":"hold-overdue","type":"hold","holdId":"overdue","outcome":"applied","balances":[{"sku":"spoon","location":"default","onHand":9,"held":2,"available":7,"version":3}]}
{"outcomeId":"EoUb27IXotvEWt3w.17","eventId":"hold-paid","type":"hold","holdId":"paid","outcome":"applied","balances":[{"sku":"mug","location":"default","onHand":42,"held":3,"available":39,"version":6}]}
{"outcomeId":"EoUb27IXotvEWt3w.18","eventId":"confirm-paid","type":"confirm","holdId":"paid","outcome":"applied","balances":[{"sku":"mug","location":"default","onHand":40,"held":1,"available":39,"version":7}]}
{"outcomeId":"EoUb27IXotvEWt3w.19","eventId":"release-paid","type":"release","holdId":"paid","outcome":"refused","reason":"hold_closed","balances":[]}
{"outcomeId":"EoUb27IXotvEWt3w.20","eventId":"hold-dropped","type":"hold","holdId":"dropped","outcome":"applied","balances":[{"sku":"mug","location":"default","onHand":40,"held":3,"available":37,"version":8}]}
{"outcomeId":"EoUb27IXotvEWt3w.21","eventId":"release-dropped","type":"release","holdId":"dropped","outcome":"applied","balances":[{"sku":"mug","location":"default","onHand":40,"held":1,"available":39,"version":9}]}
{"outcomeId":"EoUb27IXotvEWt3w.22","eventId":"hold-short","type":"hold","holdId":"short","outcome":"refused","reason":"insufficient_stock","short":[{"sku":"mug","location":"default","units":5000,"available":39}],"balances":[]}
{"outcomeId":"EoUb27IXotvEWt3w.23","eventId":"release-early","type":"release","holdId":"not-yet","outcome":"applied","balances":[]}
{"outcomeId":"EoUb27IXotvEWt3w.24","eventId":"confirm-early","type":"confirm","holdId":"never","outcome":"refused","reason":"unknown_hold","balances":[]}
{"outcomeId":"EoUb27IXotvEWt3w.25","eventId":"hold-expired","type":"hold","holdId":"expired","outcome":"applied","balances":[{"sku":"mug","location":"default","onHand":40,"held":2,"available":38,"version":10}]}
{"outcomeId":"EoUb27IXotvEWt3w.26","eventId":"hold-late","type":"hold","holdId":"late","outcome":"applied","balances":[{"sku":"mug","location":"default","onHand":40,"held":3,"available":37,"version":11}]}
{"outcomeId":"EoUb27IXotvEWt3w.27","eventId":"hold-gone","type":"hold","holdId":"gone","outcome":"applied","balances":[{"sku":"fork","location":"default","onHand":7,"held":7,"available":0,"version":2}]}
{"outcomeId":"EoUb27IXotvEWt3w.28","eventId":"order-negative","outcome":"parked","reason":"invalid","detail":"units: Too small: expected number to be >=1"}
{"outcomeId":"EoUb27IXotvEWt3w.29","eventId":"order-huge","outcome":"parked","reason":"too_large","detail":"units: Too big: expected number to be <=2147483647"}', '2019-12-31 23:59:53.526632+00');
INSERT INTO acklast.outbox OVERRIDING SYSTEM VALUE VALUES (1, 2, 3, '[["eIFA7L3truuclcF4.0","expired"],["eIFA7L3truuclcF4.1","gone"],["eIFA7L3truuclcF4.2","late"]]', '{"outcomeId":"eIFA7L3truuclcF4.0","eventId":"hold-expired","outcome":"expired","type":"hold","holdId":"expired","balances":[{"sku":"mug","location":"default","onHand":40,"held":2,"available":38,"version":12}]}
{"outcomeId":"eIFA7L3truuclcF4.1","eventId":"hold-gone","outcome":"expired","type":"hold","holdId":"gone","balances":[{"sku":"fork","location":"default","onHand":7,"held":0,"available":7,"version":3}]}
{"outcomeId":"eIFA7L3truuclcF4.2","eventId":"hold-late","outcome":"expired","type":"hold","holdId":"late","balances":[{"sku":"mug","location":"default","onHand":40,"held":1,"available":39,"version":13}]}', '2019-12-31 23:59:55.014813+00');
INSERT INTO acklast.outbox OVERRIDING SYSTEM VALUE VALUES (1, 3, 3, '[["fGUGv_sVbJmoaszz.0","late"],["fGUGv_sVbJmoaszz.1","order-forks"],["fGUGv_sVbJmoaszz.2","gone"]]', '{"outcomeId":"fGUGv_sVbJmoaszz.0","eventId":"confirm-late","type":"confirm","holdId":"late","outcome":"applied","late":true,"balances":[{"sku":"mug","location":"default","onHand":39,"held":1,"available":38,"version":14}]}
{"outcomeId":"fGUGv_sVbJmoaszz.1","eventId":"order-forks","type":"reserve","outcome":"applied","balances":[{"sku":"fork","location":"default","onHand":0,"held":0,"available":0,"version":4}]}
{"outcomeId":"fGUGv_sVbJmoaszz.2","eventId":"confirm-gone","type":"confirm","holdId":"gone","outcome":"refused","reason":"hold_expired","short":[{"sku":"fork","location":"default","units":7,"available":0}],"balances":[]}', '2019-12-31 23:59:55.138035+00');
INSERT INTO acklast.outbox OVERRIDING SYSTEM VALUE VALUES (1, 4, 1, '[["vpu4m1DmToXm7Ihg.0","order-2-b"]]', '{"outcomeId":"vpu4m1DmToXm7Ihg.0","eventId":"order-2-b","type":"reserve","outcome":"applied","balances":[{"sku":"mug","location":"default","onHand":38,"held":1,"available":37,"version":15}]}', '2019-12-31 23:59:56.426749+00');
INSERT INTO acklast.outbox OVERRIDING SYSTEM VALUE VALUES (1, 5, 1, '[["VPoxtK7ROlFJvQph.0","order-miskeyed"]]', '{"outcomeId":"VPoxtK7ROlFJvQph.0","eventId":"order-miskeyed","outcome":"parked","reason":"key_mismatch","detail":"the key is \"mug\", and must be the SKU \"kettle\""}', '2019-12-31 23:59:57.551951+00');
INSERT INTO acklast.outbox OVERRIDING SYSTEM VALUE VALUES (2, 6, 1, '[["ObUrKygs9rWx_Klb.0","ann"]]', '{"paid":"paid"}', '2019-12-31 23:59:58.52326+00');
INSERT INTO acklast.pending OVERRIDING SYSTEM VALUE VALUES (2, 2, 'waiting', 'bob', true, false, '2019-12-31 23:59:58.51443+00', 0, NULL, 0, 0, NULL, '\x7b226964223a2277616974696e67222c226163636f756e74223a22626f62222c2263656e7473223a3330307d', '{}');
INSERT INTO acklast.pending OVERRIDING SYSTEM VALUE VALUES (1, 2, 'due', 'bob', false, false, '2020-01-01 00:00:58.51443+00', 0, NULL, 1, 0, 'the bank is closed', '\x7b226964223a22647565222c226163636f756e74223a22626f62222c2263656e7473223a3230307d', '{}');
INSERT INTO acklast.pending OVERRIDING SYSTEM VALUE VALUES (3, 2, 'leased', 'ed', false, true, '2020-01-01 00:00:29.570188+00', 1, 'acklast lease 5bccc7e9-64b5-4a02-9eac-9ed8aede6048', 0, 0, NULL, '\x7b226964223a226c6561736564222c226163636f756e74223a226564222c2263656e7473223a3630307d', '{}');
INSERT INTO acklast.rejections OVERRIDING SYSTEM VALUE VALUES (1, 1, '\x5322d8daa570668e37b010d0f65f386a24d9c73f6da23c5361fd72cb98034b80', 'parked', 'conflict', 'the ID was first used with other content; differs in: units', 'order-1', '{"sku":"kettle","units":3}', '\x7b226576656e744964223a226f726465722d31222c22736b75223a226b6574746c65222c22756e697473223a337d', '{}', '2019-12-31 23:59:53.518019+00', NULL);
INSERT INTO acklast.rejections OVERRIDING SYSTEM VALUE VALUES (2, 1, '\x85e9f2cc12b3463bec0bd525dc894d846b50380203bea8ea5d5ff24bcec38cb5', 'parked', 'too_large', 'units: Too big: expected number to be <=2147483647', 'order-huge', NULL, '\x7b226576656e744964223a226f726465722d68756765222c22736b75223a226b6574746c65222c22756e697473223a333030303030303030307d', '{}', '2019-12-31 23:59:53.518019+00', NULL);
INSERT INTO acklast.rejections OVERRIDING SYSTEM VALUE VALUES (3, 1, '\x872e936de3be0eea40162829823f165d4f62b71ff20da748f48d8767284c860f', 'parked', 'invalid', 'not JSON: Unexpected token ''o'', "not JSON" is not valid JSON', NULL, NULL, '\x6e6f74204a534f4e', '{}', '2019-12-31 23:59:53.518019+00', NULL);
INSERT INTO acklast.rejections OVERRIDING SYSTEM VALUE VALUES (4, 1, '\x9f14d3d98cd7382532ff8cd0a7010de356430c9fb063cc57f5b376bb5df8216a', 'parked', 'invalid', 'not JSON: Unexpected token ''o'', "to be discarded" is not valid JSON', NULL, NULL, '\x746f20626520646973636172646564', '{}', '2019-12-31 23:59:53.518019+00', NULL);
INSERT INTO acklast.rejections OVERRIDING SYSTEM VALUE VALUES (5, 1, '\xde8db8f5f7cc8972cb88e2fc748a8efc02798d671d4d90c99f933b1956f322f0', 'retried', 'conflict', 'the ID was first used with other content; differs in: lines, sku, units', 'order-2', '{"sku":"mug","units":1}', '\x7b226576656e744964223a226f726465722d32222c22736b75223a226d7567222c22756e697473223a317d', '{}', '2019-12-31 23:59:53.518019+00', NULL);
INSERT INTO acklast.rejections OVERRIDING SYSTEM VALUE VALUES (6, 1, '\xee8261c10ef358a46171c9a5f029c8d6379e464a1ce6793204a7046cdd9a0f9b', 'discarded', 'invalid', 'units: Too small: expected number to be >=1', 'order-negative', NULL, '\x7b226576656e744964223a226f726465722d6e65676174697665222c22736b75223a226b6574746c65222c22756e697473223a2d317d', '{}', '2019-12-31 23:59:53.518019+00', NULL);
INSERT INTO acklast.rejections OVERRIDING SYSTEM VALUE VALUES (7, 1, '\xb3b63a1cca0d394050ccc4559d01fe88b8deca798f5db34ce619f1e2ae272694', 'parked', 'key_mismatch', 'the key is "mug", and must be the SKU "kettle"', 'order-miskeyed', NULL, '\x7b226576656e744964223a226f726465722d6d69736b65796564222c22736b75223a226b6574746c65222c22756e697473223a317d', '{"key":"mug"}', '2019-12-31 23:59:57.54925+00', NULL);
INSERT INTO acklast.rejections OVERRIDING SYSTEM VALUE VALUES (9, 2, '\x2208cc8773f1e8f1781ceb38209b03f8f4aac5f2b79946d3e63af34eae37358d', 'parked', 'handler_failed', 'the bank is closed', 'failed', '{"account":"cy","cents":400,"id":"failed"}', '\x7b226964223a226661696c6564222c226163636f756e74223a226379222c2263656e7473223a3430307d', '{}', '2019-12-31 23:59:58.43862+00', NULL);
INSERT INTO acklast.rejections OVERRIDING SYSTEM VALUE VALUES (10, 2, '\xb7d1ca3ceff166d244f94033011c41978cfd9db2ae78c03c2cd5851413540973', 'parked', 'invalid', 'account: Required; cents: Required', 'malformed', NULL, '\x7b226964223a226d616c666f726d6564227d', '{}', '2019-12-31 23:59:58.510252+00', NULL);
INSERT INTO acklast.rejections OVERRIDING SYSTEM VALUE VALUES (11, 2, '\xcb63056a7384570fa78aeb3a71d240cfb986cb2e5ccee62000e124d5f886acf5', 'parked', 'conflict', 'the ID was first used with other content; differs in: cents', 'paid', '{"account":"ann","cents":101,"id":"paid"}', '\x7b226964223a2270616964222c226163636f756e74223a22616e6e222c2263656e7473223a3130317d', '{}', '2019-12-31 23:59:58.510252+00', NULL);
INSERT INTO acklast.rejections OVERRIDING SYSTEM VALUE VALUES (8, 2, '\x0dd7e96f32ed410af2520729c52b0ac8fca751a8fdc7d910ada70070abb15dd6', 'parked', 'handler_failed', 'the bank is closed', 'requested', '{"account":"di","cents":500,"id":"requested"}', '\x7b226964223a22726571756573746564222c226163636f756e74223a226469222c2263656e7473223a3530307d', '{}', '2019-12-31 23:59:58.43862+00', '{}');
INSERT INTO public.paid VALUES (1, 'paid', 100);
SELECT pg_catalog.setval('acklast.batches', 11, true);
SELECT pg_catalog.setval('acklast.inboxes_id_seq', 2, true);
SELECT pg_catalog.setval('acklast.outbox_id_seq', 6, true);
SELECT pg_catalog.setval('acklast.pending_position_seq', 3, true);
SELECT pg_catalog.setval('acklast.rejections_id_seq', 11, true);
SELECT pg_catalog.setval('public.paid_position_seq', 1, true);
ALTER TABLE ONLY acklast.activity
    ADD CONSTRAINT activity_pkey PRIMARY KEY (second, backend, inbox);
ALTER TABLE ONLY acklast.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (process);
ALTER TABLE ONLY acklast.balances
    ADD CONSTRAINT balances_pkey PRIMARY KEY (sku, location);
ALTER TABLE ONLY acklast.blockers
    ADD CONSTRAINT blockers_pkey PRIMARY KEY (inbox, event_id);
ALTER TABLE ONLY acklast.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (hold_id);
ALTER TABLE ONLY acklast.imports
    ADD CONSTRAINT imports_pkey PRIMARY KEY (event_id);
ALTER TABLE ONLY acklast.inboxes
    ADD CONSTRAINT inboxes_name_key UNIQUE (name);
ALTER TABLE ONLY acklast.inboxes
    ADD CONSTRAINT inboxes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY acklast.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY (id);
ALTER TABLE ONLY acklast.markers
    ADD CONSTRAINT markers_pkey PRIMARY KEY (event_id, inbox);
ALTER TABLE ONLY acklast.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (name);
ALTER TABLE ONLY acklast.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (inbox, id);
ALTER TABLE ONLY acklast.pending
    ADD CONSTRAINT pending_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY acklast.rejections
    ADD CONSTRAINT rejections_inbox_fingerprint_key UNIQUE (inbox, fingerprint);
ALTER TABLE ONLY acklast.rejections
    ADD CONSTRAINT rejections_pkey PRIMARY KEY (id);
ALTER TABLE ONLY acklast.relays
    ADD CONSTRAINT relays_pkey PRIMARY KEY (inbox);
CREATE INDEX holds_open ON acklast.holds USING btree (deadline) WHERE (state = 'open'::text);
CREATE INDEX pending_by_key ON acklast.pending USING btree (inbox, order_key, "position") WHERE (order_key IS NOT NULL);
CREATE INDEX pending_due ON acklast.pending USING btree (inbox, run_at, "position") WHERE (NOT waiting);
CREATE INDEX pending_leased ON acklast.pending USING btree (inbox, run_at) WHERE processing;
CREATE INDEX rejections_by_event ON acklast.rejections USING btree (event_id) WHERE (event_id IS NOT NULL);
CREATE INDEX rejections_parked ON acklast.rejections USING btree (id) WHERE (status = 'parked'::text);
CREATE INDEX rejections_to_retry ON acklast.rejections USING btree (inbox, id) WHERE (retry IS NOT NULL);
