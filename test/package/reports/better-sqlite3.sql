-- CreateIdempotencyRecords1798156800000
-- CreateIdempotencyLedger1798156800001
-- AddIdempotencySettledCalls1798156800002
-- AddIdempotencyCallsAndLinks1798156800003
-- AddIdempotencyCorrections1798156800004
-- CreateIdempotencyLeases1798156800005
-- AddIdempotencySequences1798156800006
-- AddIdempotencyListsAndSearch1798156800007
-- AddIdempotencyOrigins1798156800008

CREATE TABLE "idempotency_decision" (
  "id" varchar(32) PRIMARY KEY NOT NULL,
  "entryId" varchar(32) NOT NULL,
  "position" integer NOT NULL,
  "kind" varchar(32) NOT NULL,
  "subject" varchar(32),
  "author" text,
  "reason" text,
  "decidedAt" bigint NOT NULL);

CREATE INDEX "IDX_04e745c0fb97981f92fc5b1184" ON "idempotency_decision" ("entryId");

CREATE TABLE "idempotency_effect" (
  "id" varchar(32) PRIMARY KEY NOT NULL,
  "entryId" varchar(32) NOT NULL,
  "position" integer NOT NULL,
  "mode" varchar(16) NOT NULL,
  "downstreamKey" varchar(64),
  "name" varchar(100) NOT NULL,
  "authority" varchar(100) NOT NULL,
  "state" varchar(16) NOT NULL,
  "payload" json,
  "reference" text,
  "referenceTag" bigint,
  "tries" integer NOT NULL,
  "token" varchar(32),
  "dueAt" bigint,
  "createdAt" bigint NOT NULL,
  "firstSentAt" bigint,
  "lastSentAt" bigint,
  "settledAt" bigint,
  "reason" json,
  "failingSince" bigint,
  "settledCallTries" integer,
  "settledCallDueAt" bigint,
  "correctableUntil" bigint,
  "payment" integer,
  "label" varchar(100),
  "destination" varchar(32),
  "sequence" varchar(32),
  "sequencePosition" bigint,
  "blockedSince" bigint,
  "heldSince" bigint,
  "unverifiedSince" bigint,
  "lookupDueAt" bigint);

CREATE INDEX "IDX_df883e86e3364ba11c38b01c99" ON "idempotency_effect" ("entryId");

CREATE INDEX "IDX_8214833d7578e94fa47438670e" ON "idempotency_effect" ("referenceTag");

CREATE INDEX "IDX_36ac71f1afe30a38343b405067" ON "idempotency_effect" ("correctableUntil");

CREATE INDEX "IDX_2c2ee2649d10f577332ae027db" ON "idempotency_effect" ("sequence", "sequencePosition");

CREATE INDEX "IDX_2d073267f51ebb19d6e0c81c0c" ON "idempotency_effect" ("name", "destination");

CREATE INDEX "IDX_5ac46025cb4b8b87680169778d" ON "idempotency_effect" ("name", "lookupDueAt");

CREATE INDEX "IDX_4ae6f57cd76a42d072422fcf5f" ON "idempotency_effect" ("name", "settledAt");

CREATE INDEX "IDX_1a27f2566ca0515efc6e605f5e" ON "idempotency_effect" ("name", "settledCallDueAt");

CREATE INDEX "IDX_8545d202f677520dd893ac8f80" ON "idempotency_effect" ("name", "dueAt");

CREATE TABLE "idempotency_entry" (
  "id" varchar(32) PRIMARY KEY NOT NULL,
  "accountTag" bigint NOT NULL,
  "keyTag" bigint NOT NULL,
  "businessTag" bigint,
  "businessScope" bigint,
  "permit" bigint,
  "referenceTag" bigint,
  "acceptedAt" bigint NOT NULL,
  "retention" bigint NOT NULL,
  "retainUntil" bigint,
  "sweepAt" bigint,
  "attentionSince" bigint,
  "version" integer NOT NULL,
  "responseStatus" integer,
  "account" text NOT NULL,
  "operation" varchar(100) NOT NULL,
  "businessId" text,
  "reference" text,
  "commitment" varchar(64) NOT NULL,
  "local" varchar(16) NOT NULL,
  "state" varchar(16) NOT NULL,
  "hold" varchar(16),
  "freeOnRefusal" integer,
  "follows" varchar(32),
  "scope" varchar(128),
  "originHashes" json,
  "origin" varchar(64),
  "description" json,
  "alert" varchar(16),
  "listedAs" varchar(16),
  "isRelated" integer,
  "isIndexed" integer,
  "bulkActionAt" bigint);

CREATE INDEX "IDX_ca20adc9a5dbfb140fa71154b2" ON "idempotency_entry" ("keyTag");

CREATE INDEX "IDX_a07db71da728ee96833c3e2fc8" ON "idempotency_entry" ("referenceTag");

CREATE INDEX "IDX_4ef4268f834984ee9fbd5eecd4" ON "idempotency_entry" ("sweepAt");

CREATE INDEX "IDX_84cd7e1588bbb6db62f62ae75f" ON "idempotency_entry" ("attentionSince");

CREATE INDEX "IDX_bec4412090f243fd8724300dc0" ON "idempotency_entry" ("isIndexed", "acceptedAt");

CREATE INDEX "IDX_f1b2400377734166ed59824161" ON "idempotency_entry" ("listedAs", "attentionSince");

CREATE INDEX "IDX_c76842b3c99d7979322f602fda" ON "idempotency_entry" ("operation", "acceptedAt");

CREATE INDEX "IDX_9fdbbafee27bd7a0fb0b255abe" ON "idempotency_entry" ("accountTag", "acceptedAt");

CREATE UNIQUE INDEX "IDX_f6e8c7a12e3c2bfd2107fefcf7" ON "idempotency_entry" ("businessTag", "businessScope", "permit");

CREATE TABLE "idempotency_gap" (
  "id" varchar(32) PRIMARY KEY NOT NULL,
  "startsAt" bigint NOT NULL,
  "endsAt" bigint NOT NULL,
  "holdsUndated" integer NOT NULL,
  "declaredAt" bigint NOT NULL,
  "declaredBy" text NOT NULL,
  "reason" text NOT NULL,
  "closedAt" bigint,
  "closedBy" text,
  "closingReason" text,
  "correctedAt" bigint);

CREATE TABLE "idempotency_horizon" (
  "id" varchar(32) PRIMARY KEY NOT NULL,
  "operation" varchar(100) NOT NULL,
  "recognizedSince" bigint NOT NULL);

CREATE TABLE "idempotency_intent" (
  "id" varchar(32) PRIMARY KEY NOT NULL,
  "entryId" varchar(32) NOT NULL,
  "scope" varchar(32) NOT NULL,
  "commitment" varchar(64) NOT NULL,
  "issuedAt" bigint NOT NULL,
  "expiresAt" bigint NOT NULL,
  "spentBy" varchar(32));

CREATE INDEX "IDX_31616281bbbf22c10819d6ee0e" ON "idempotency_intent" ("entryId");

CREATE INDEX "IDX_8bfcd42167e7f54fa325c2f75e" ON "idempotency_intent" ("spentBy");

CREATE TABLE "idempotency_lease" (
  "id" varchar(32) PRIMARY KEY NOT NULL,
  "owner" varchar(32) NOT NULL,
  "expiresAt" bigint NOT NULL,
  "spentUntil" bigint,
  "isRestored" integer);

CREATE TABLE "idempotency_record" (
  "id" varchar(32) PRIMARY KEY NOT NULL,
  "accountTag" bigint NOT NULL,
  "fingerprint" varchar(64) NOT NULL,
  "state" varchar(16) NOT NULL,
  "status" integer NOT NULL,
  "response" json,
  "originHashes" json,
  "expiresAt" bigint NOT NULL);

CREATE INDEX "IDX_13faccf02d12be9393cad513a8" ON "idempotency_record" ("expiresAt");

CREATE TABLE "idempotency_search_term" (
  "entryId" varchar(32) NOT NULL,
  "term" bigint NOT NULL,
  "acceptedAt" bigint NOT NULL,
  PRIMARY KEY ("entryId", "term"));

CREATE INDEX "IDX_eb8ccb65ea9f43965e13c853ee" ON "idempotency_search_term" ("term", "acceptedAt", "entryId");

CREATE TABLE "idempotency_sequence" (
  "id" varchar(32) PRIMARY KEY NOT NULL,
  "lastPosition" bigint NOT NULL,
  "usedAt" bigint NOT NULL);

CREATE INDEX "IDX_7d40f23573dd5d48e06df2f309" ON "idempotency_sequence" ("usedAt");
