-- The tables that the examples write to.
CREATE TABLE accounts (id text PRIMARY KEY, balance_cents bigint NOT NULL);
CREATE TABLE page_views (page text PRIMARY KEY, views bigint NOT NULL);
CREATE TABLE subscriptions (customer text PRIMARY KEY, months integer NOT NULL);
CREATE TABLE orders (customer text NOT NULL, total_cents integer NOT NULL);
CREATE TABLE shipments (order_id text NOT NULL, carrier text NOT NULL);

INSERT INTO accounts VALUES ('a-1', 10000);
