CREATE TABLE "migrations" ("id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "timestamp" bigint NOT NULL, "name" varchar NOT NULL);
CREATE TABLE "sale" ("id" varchar(36) PRIMARY KEY NOT NULL);
CREATE TABLE "idempotency_record" ("id" varchar(32) PRIMARY KEY NOT NULL, "accountTag" bigint NOT NULL, "fingerprint" varchar(64) NOT NULL, "state" varchar(16) NOT NULL, "status" integer NOT NULL, "response" json, "expiresAt" bigint NOT NULL);
CREATE INDEX "IDX_13faccf02d12be9393cad513a8" ON "idempotency_record" ("expiresAt") ;
CREATE TABLE "idempotency_entry" ("id" varchar(32) PRIMARY KEY NOT NULL, "accountTag" bigint NOT NULL, "keyTag" bigint NOT NULL, "businessTag" bigint, "businessScope" bigint, "permit" bigint, "referenceTag" bigint, "acceptedAt" bigint NOT NULL, "retention" bigint NOT NULL, "retainUntil" bigint, "sweepAt" bigint, "attentionSince" bigint, "version" integer NOT NULL, "responseStatus" integer, "account" text NOT NULL, "operation" varchar(100) NOT NULL, "businessId" text, "reference" text, "commitment" varchar(64) NOT NULL, "local" varchar(16) NOT NULL, "state" varchar(16) NOT NULL, "hold" varchar(16));
CREATE UNIQUE INDEX "IDX_f6e8c7a12e3c2bfd2107fefcf7" ON "idempotency_entry" ("businessTag", "businessScope", "permit") ;
CREATE INDEX "IDX_9fdbbafee27bd7a0fb0b255abe" ON "idempotency_entry" ("accountTag", "acceptedAt") ;
CREATE INDEX "IDX_c76842b3c99d7979322f602fda" ON "idempotency_entry" ("operation", "acceptedAt") ;
CREATE INDEX "IDX_ca20adc9a5dbfb140fa71154b2" ON "idempotency_entry" ("keyTag") ;
CREATE INDEX "IDX_a07db71da728ee96833c3e2fc8" ON "idempotency_entry" ("referenceTag") ;
CREATE INDEX "IDX_4ef4268f834984ee9fbd5eecd4" ON "idempotency_entry" ("sweepAt") ;
CREATE INDEX "IDX_84cd7e1588bbb6db62f62ae75f" ON "idempotency_entry" ("attentionSince") ;
CREATE TABLE "idempotency_effect" ("id" varchar(32) PRIMARY KEY NOT NULL, "entryId" varchar(32) NOT NULL, "position" integer NOT NULL, "mode" varchar(16) NOT NULL, "name" varchar(100) NOT NULL, "authority" varchar(100) NOT NULL, "state" varchar(16) NOT NULL, "payload" json, "reference" text, "referenceTag" bigint, "tries" integer NOT NULL, "token" varchar(32), "dueAt" bigint, "createdAt" bigint NOT NULL, "firstSentAt" bigint, "lastSentAt" bigint, "settledAt" bigint);
CREATE INDEX "IDX_8545d202f677520dd893ac8f80" ON "idempotency_effect" ("name", "dueAt") ;
CREATE INDEX "IDX_df883e86e3364ba11c38b01c99" ON "idempotency_effect" ("entryId") ;
CREATE INDEX "IDX_8214833d7578e94fa47438670e" ON "idempotency_effect" ("referenceTag") ;
CREATE TABLE "idempotency_intent" ("id" varchar(32) PRIMARY KEY NOT NULL, "entryId" varchar(32) NOT NULL, "scope" varchar(32) NOT NULL, "commitment" varchar(64) NOT NULL, "issuedAt" bigint NOT NULL, "expiresAt" bigint NOT NULL, "spentBy" varchar(32));
CREATE INDEX "IDX_31616281bbbf22c10819d6ee0e" ON "idempotency_intent" ("entryId") ;
CREATE INDEX "IDX_8bfcd42167e7f54fa325c2f75e" ON "idempotency_intent" ("spentBy") ;
CREATE TABLE "idempotency_decision" ("id" varchar(32) PRIMARY KEY NOT NULL, "entryId" varchar(32) NOT NULL, "position" integer NOT NULL, "kind" varchar(32) NOT NULL, "subject" varchar(32), "author" text, "reason" text, "decidedAt" bigint NOT NULL);
CREATE INDEX "IDX_04e745c0fb97981f92fc5b1184" ON "idempotency_decision" ("entryId") ;
CREATE TABLE "idempotency_horizon" ("id" varchar(32) PRIMARY KEY NOT NULL, "operation" varchar(100) NOT NULL, "recognizedSince" bigint NOT NULL);
CREATE TABLE "idempotency_gap" ("id" varchar(32) PRIMARY KEY NOT NULL, "startsAt" bigint NOT NULL, "endsAt" bigint NOT NULL, "holdsUndated" integer NOT NULL, "declaredAt" bigint NOT NULL, "declaredBy" text NOT NULL, "reason" text NOT NULL, "closedAt" bigint, "closedBy" text, "closingReason" text);
DROP INDEX "IDX_8214833d7578e94fa47438670e";
DROP INDEX "IDX_df883e86e3364ba11c38b01c99";
DROP INDEX "IDX_8545d202f677520dd893ac8f80";
CREATE TABLE "temporary_idempotency_effect" ("id" varchar(32) PRIMARY KEY NOT NULL, "entryId" varchar(32) NOT NULL, "position" integer NOT NULL, "mode" varchar(16) NOT NULL, "name" varchar(100) NOT NULL, "authority" varchar(100) NOT NULL, "state" varchar(16) NOT NULL, "payload" json, "reference" text, "referenceTag" bigint, "tries" integer NOT NULL, "token" varchar(32), "dueAt" bigint, "createdAt" bigint NOT NULL, "firstSentAt" bigint, "lastSentAt" bigint, "settledAt" bigint, "reason" json, "failingSince" bigint, "settledCallTries" integer, "settledCallDueAt" bigint);
DROP TABLE "idempotency_effect";
ALTER TABLE "temporary_idempotency_effect" RENAME TO "idempotency_effect";
CREATE INDEX "IDX_8214833d7578e94fa47438670e" ON "idempotency_effect" ("referenceTag") ;
CREATE INDEX "IDX_df883e86e3364ba11c38b01c99" ON "idempotency_effect" ("entryId") ;
CREATE INDEX "IDX_8545d202f677520dd893ac8f80" ON "idempotency_effect" ("name", "dueAt") ;
CREATE INDEX "IDX_1a27f2566ca0515efc6e605f5e" ON "idempotency_effect" ("name", "settledCallDueAt") ;
DROP INDEX "IDX_8214833d7578e94fa47438670e";
DROP INDEX "IDX_df883e86e3364ba11c38b01c99";
DROP INDEX "IDX_8545d202f677520dd893ac8f80";
DROP INDEX "IDX_1a27f2566ca0515efc6e605f5e";
CREATE TABLE "temporary_idempotency_effect" ("id" varchar(32) PRIMARY KEY NOT NULL, "entryId" varchar(32) NOT NULL, "position" integer NOT NULL, "mode" varchar(16) NOT NULL, "name" varchar(100) NOT NULL, "authority" varchar(100) NOT NULL, "state" varchar(16) NOT NULL, "payload" json, "reference" text, "referenceTag" bigint, "tries" integer NOT NULL, "token" varchar(32), "dueAt" bigint, "createdAt" bigint NOT NULL, "firstSentAt" bigint, "lastSentAt" bigint, "settledAt" bigint, "reason" json, "failingSince" bigint, "settledCallTries" integer, "settledCallDueAt" bigint, "downstreamKey" varchar(64));
DROP TABLE "idempotency_effect";
ALTER TABLE "temporary_idempotency_effect" RENAME TO "idempotency_effect";
CREATE INDEX "IDX_8214833d7578e94fa47438670e" ON "idempotency_effect" ("referenceTag") ;
CREATE INDEX "IDX_df883e86e3364ba11c38b01c99" ON "idempotency_effect" ("entryId") ;
CREATE INDEX "IDX_8545d202f677520dd893ac8f80" ON "idempotency_effect" ("name", "dueAt") ;
CREATE INDEX "IDX_1a27f2566ca0515efc6e605f5e" ON "idempotency_effect" ("name", "settledCallDueAt") ;
DROP INDEX "IDX_84cd7e1588bbb6db62f62ae75f";
DROP INDEX "IDX_4ef4268f834984ee9fbd5eecd4";
DROP INDEX "IDX_a07db71da728ee96833c3e2fc8";
DROP INDEX "IDX_ca20adc9a5dbfb140fa71154b2";
DROP INDEX "IDX_c76842b3c99d7979322f602fda";
DROP INDEX "IDX_9fdbbafee27bd7a0fb0b255abe";
DROP INDEX "IDX_f6e8c7a12e3c2bfd2107fefcf7";
CREATE TABLE "temporary_idempotency_entry" ("id" varchar(32) PRIMARY KEY NOT NULL, "accountTag" bigint NOT NULL, "keyTag" bigint NOT NULL, "businessTag" bigint, "businessScope" bigint, "permit" bigint, "referenceTag" bigint, "acceptedAt" bigint NOT NULL, "retention" bigint NOT NULL, "retainUntil" bigint, "sweepAt" bigint, "attentionSince" bigint, "version" integer NOT NULL, "responseStatus" integer, "account" text NOT NULL, "operation" varchar(100) NOT NULL, "businessId" text, "reference" text, "commitment" varchar(64) NOT NULL, "local" varchar(16) NOT NULL, "state" varchar(16) NOT NULL, "hold" varchar(16), "freeOnRefusal" integer, "follows" varchar(32), "origin" varchar(64));
DROP TABLE "idempotency_entry";
ALTER TABLE "temporary_idempotency_entry" RENAME TO "idempotency_entry";
CREATE INDEX "IDX_84cd7e1588bbb6db62f62ae75f" ON "idempotency_entry" ("attentionSince") ;
CREATE INDEX "IDX_4ef4268f834984ee9fbd5eecd4" ON "idempotency_entry" ("sweepAt") ;
CREATE INDEX "IDX_a07db71da728ee96833c3e2fc8" ON "idempotency_entry" ("referenceTag") ;
CREATE INDEX "IDX_ca20adc9a5dbfb140fa71154b2" ON "idempotency_entry" ("keyTag") ;
CREATE INDEX "IDX_c76842b3c99d7979322f602fda" ON "idempotency_entry" ("operation", "acceptedAt") ;
CREATE INDEX "IDX_9fdbbafee27bd7a0fb0b255abe" ON "idempotency_entry" ("accountTag", "acceptedAt") ;
CREATE UNIQUE INDEX "IDX_f6e8c7a12e3c2bfd2107fefcf7" ON "idempotency_entry" ("businessTag", "businessScope", "permit") ;
CREATE TABLE "temporary_idempotency_gap" ("id" varchar(32) PRIMARY KEY NOT NULL, "startsAt" bigint NOT NULL, "endsAt" bigint NOT NULL, "holdsUndated" integer NOT NULL, "declaredAt" bigint NOT NULL, "declaredBy" text NOT NULL, "reason" text NOT NULL, "closedAt" bigint, "closedBy" text, "closingReason" text, "correctedAt" bigint);
DROP TABLE "idempotency_gap";
ALTER TABLE "temporary_idempotency_gap" RENAME TO "idempotency_gap";
DROP INDEX "IDX_84cd7e1588bbb6db62f62ae75f";
DROP INDEX "IDX_4ef4268f834984ee9fbd5eecd4";
DROP INDEX "IDX_a07db71da728ee96833c3e2fc8";
DROP INDEX "IDX_ca20adc9a5dbfb140fa71154b2";
DROP INDEX "IDX_c76842b3c99d7979322f602fda";
DROP INDEX "IDX_9fdbbafee27bd7a0fb0b255abe";
DROP INDEX "IDX_f6e8c7a12e3c2bfd2107fefcf7";
CREATE TABLE "temporary_idempotency_entry" ("id" varchar(32) PRIMARY KEY NOT NULL, "accountTag" bigint NOT NULL, "keyTag" bigint NOT NULL, "businessTag" bigint, "businessScope" bigint, "permit" bigint, "referenceTag" bigint, "acceptedAt" bigint NOT NULL, "retention" bigint NOT NULL, "retainUntil" bigint, "sweepAt" bigint, "attentionSince" bigint, "version" integer NOT NULL, "responseStatus" integer, "account" text NOT NULL, "operation" varchar(100) NOT NULL, "businessId" text, "reference" text, "commitment" varchar(64) NOT NULL, "local" varchar(16) NOT NULL, "state" varchar(16) NOT NULL, "hold" varchar(16), "freeOnRefusal" integer, "follows" varchar(32), "origin" varchar(64), "description" json, "alert" varchar(16));
DROP TABLE "idempotency_entry";
ALTER TABLE "temporary_idempotency_entry" RENAME TO "idempotency_entry";
CREATE INDEX "IDX_84cd7e1588bbb6db62f62ae75f" ON "idempotency_entry" ("attentionSince") ;
CREATE INDEX "IDX_4ef4268f834984ee9fbd5eecd4" ON "idempotency_entry" ("sweepAt") ;
CREATE INDEX "IDX_a07db71da728ee96833c3e2fc8" ON "idempotency_entry" ("referenceTag") ;
CREATE INDEX "IDX_ca20adc9a5dbfb140fa71154b2" ON "idempotency_entry" ("keyTag") ;
CREATE INDEX "IDX_c76842b3c99d7979322f602fda" ON "idempotency_entry" ("operation", "acceptedAt") ;
CREATE INDEX "IDX_9fdbbafee27bd7a0fb0b255abe" ON "idempotency_entry" ("accountTag", "acceptedAt") ;
CREATE UNIQUE INDEX "IDX_f6e8c7a12e3c2bfd2107fefcf7" ON "idempotency_entry" ("businessTag", "businessScope", "permit") ;
DROP INDEX "IDX_8214833d7578e94fa47438670e";
DROP INDEX "IDX_df883e86e3364ba11c38b01c99";
DROP INDEX "IDX_8545d202f677520dd893ac8f80";
DROP INDEX "IDX_1a27f2566ca0515efc6e605f5e";
CREATE TABLE "temporary_idempotency_effect" ("id" varchar(32) PRIMARY KEY NOT NULL, "entryId" varchar(32) NOT NULL, "position" integer NOT NULL, "mode" varchar(16) NOT NULL, "name" varchar(100) NOT NULL, "authority" varchar(100) NOT NULL, "state" varchar(16) NOT NULL, "payload" json, "reference" text, "referenceTag" bigint, "tries" integer NOT NULL, "token" varchar(32), "dueAt" bigint, "createdAt" bigint NOT NULL, "firstSentAt" bigint, "lastSentAt" bigint, "settledAt" bigint, "reason" json, "failingSince" bigint, "settledCallTries" integer, "settledCallDueAt" bigint, "downstreamKey" varchar(64), "correctableUntil" bigint);
DROP TABLE "idempotency_effect";
ALTER TABLE "temporary_idempotency_effect" RENAME TO "idempotency_effect";
CREATE INDEX "IDX_8214833d7578e94fa47438670e" ON "idempotency_effect" ("referenceTag") ;
CREATE INDEX "IDX_df883e86e3364ba11c38b01c99" ON "idempotency_effect" ("entryId") ;
CREATE INDEX "IDX_8545d202f677520dd893ac8f80" ON "idempotency_effect" ("name", "dueAt") ;
CREATE INDEX "IDX_1a27f2566ca0515efc6e605f5e" ON "idempotency_effect" ("name", "settledCallDueAt") ;
CREATE INDEX "IDX_4ae6f57cd76a42d072422fcf5f" ON "idempotency_effect" ("name", "settledAt") ;
CREATE INDEX "IDX_36ac71f1afe30a38343b405067" ON "idempotency_effect" ("correctableUntil") ;
INSERT INTO "migrations" ("timestamp","name") VALUES
('1700000000000','CreateSales1700000000000'),
('1798156800000','CreateIdempotencyRecords1798156800000'),
('1798156800001','CreateIdempotencyLedger1798156800001'),
('1798156800002','AddIdempotencySettledCalls1798156800002'),
('1798156800003','AddIdempotencyCallsAndLinks1798156800003'),
('1798156800004','AddIdempotencyCorrections1798156800004');
INSERT INTO "idempotency_decision" ("id","entryId","position","kind","subject","author","reason","decidedAt") VALUES
('05e1be43d1206be58aa53069fe09aa15','82c15013145cc303b9155a9cb13395c6','2','effect_confirmed','0787a8c86528beb67dd3e5d87c09bb11','sam','Looked it up','1798715118702'),
('2ac5b12ef923a61c05c66efc695f9477','c6efda139de31f5b8a02c2695cbe4814','1','dismissed',NULL,'Zoë','Asked the customer''s bank','1798715118420'),
('4492fa9481082ab5e7a076520d6aa346','6f0fcff01b025b4179284127df9e5842','1','happened',NULL,'Zoë','Asked the customer''s bank','1798715118410'),
('4b8c0b0b4decf9304f2f616ff78a4a3a','6fdec5365cd85d84f013b1eb14a97af2','0','held',NULL,NULL,'The same request arrived again after its record was gone.','1798715118247'),
('4db39d3f0411fa1d160a9aad5b114533','55753d2b5c6abbdcbd3a0588230a176c','0','held',NULL,NULL,'The request may have run during a span that the database has lost.','1798715118443'),
('686883aecfea4a6796990487ca50134a','568aeeb5e0b4167489608b8c17cfa88a','0','released',NULL,NULL,NULL,'1798715118207'),
('7b92fd8b2e902ff60796c99618b13342','82c15013145cc303b9155a9cb13395c6','1','effect_corrected','0787a8c86528beb67dd3e5d87c09bb11','sam','It had been recorded that it did not happen.','1798715118702'),
('7c5a1f64f7083abc1b04b0e205c9b684','c6efda139de31f5b8a02c2695cbe4814','0','held',NULL,NULL,'The same request arrived again after its record was gone.','1798715118381'),
('815af36c53ddf2ada20312e3a94fafb1','419dd0684bd1065093a3d173bcfd2581','1','never_ran',NULL,'Zoë','Asked the customer''s bank','1798715118479'),
('8e7e310a74b0931c938ff97c15645f57','82c15013145cc303b9155a9cb13395c6','0','effect_failed','0787a8c86528beb67dd3e5d87c09bb11','sam','Looked it up','1798715118677'),
('92799d3dee4017bf37d0207fd098bcaa','77429d2b855f4b9b01b0dfba43b0c742','2','authorized','a26f6efdcbcbbfa16467753e25934a90','Zoë','Asked the customer''s bank','1798715118559'),
('a3c0f07b16f3be281897b25eeb6c5160','419dd0684bd1065093a3d173bcfd2581','0','held',NULL,NULL,'The request may have run during a span that the database has lost.','1798715118463'),
('ab667ab1ca9b92af1d15411c1c44df75','77429d2b855f4b9b01b0dfba43b0c742','4','revoked','21d0dc13e02d79f35b919261250f5545','Zoë','Asked the customer''s bank','1798715118579'),
('c4deacbc73cff3098ee0bb3c503faf51','77429d2b855f4b9b01b0dfba43b0c742','3','authorized','21d0dc13e02d79f35b919261250f5545','Zoë','Asked the customer''s bank','1798715118563'),
('cb5722b174c4cde1035ecd736f930d5b','e6bf0ffdbb095b8419a845ed5876a26c','0','effect_failed','0927029b335103cb734975f1248a99a0','sam','Looked it up','1798715119172'),
('d4249b31ff18f0a25b59b20328fe8984','77429d2b855f4b9b01b0dfba43b0c742','0','authorized','055749f0954b9c11cd77b63fc334dfa9','Zoë','Asked the customer''s bank','1798715118518'),
('e428317d52afc0c977412709dcb8bb6e','6f0fcff01b025b4179284127df9e5842','0','held',NULL,NULL,'The same request arrived again after its record was gone.','1798715118313'),
('e7ab318ce118af1e4c660059095729c4','b3a502b52b6b2216002e773b23f82b81','0','effect_confirmed','b64b99d199ef7d397d1f40217402115c','Zoë','Asked the customer''s bank','1798715118934'),
('eb9cdd823c14c42db678d9799d961025','77429d2b855f4b9b01b0dfba43b0c742','1','authorized','eff0887d91cf62e2826517933608ad07','Zoë','Asked the customer''s bank','1798715118550');
INSERT INTO "idempotency_effect" ("id","entryId","position","mode","downstreamKey","name","authority","state","payload","reference","referenceTag","tries","token","dueAt","createdAt","firstSentAt","lastSentAt","settledAt","reason","failingSince","settledCallTries","settledCallDueAt","correctableUntil") VALUES
('0787a8c86528beb67dd3e5d87c09bb11','82c15013145cc303b9155a9cb13395c6','0','inline','0787a8c86528beb67dd3e5d87c09bb11-b981c48a4e54325e','payments','payments','confirmed',NULL,NULL,NULL,'1',NULL,NULL,'1798715118644','1798715118644','1798715118644','1798715118702',NULL,NULL,NULL,NULL,'1801307118702'),
('0927029b335103cb734975f1248a99a0','e6bf0ffdbb095b8419a845ed5876a26c','1','outbox',NULL,'payout','bank','failed','{"json":"{\"order\":\"mistaken\",\"effect\":\"payout\",\"fate\":\"lost\"}"}',NULL,NULL,'1',NULL,NULL,'1798715119066','1798715119075','1798715119075','1798715119172','{"json":"\"Looked it up\""}','1798715119075',NULL,NULL,'1801307119172'),
('0c767a0eedc7ecd1679c2f4173da5bd8','2f51415da6b412195af42d8a1e5ac338','1','outbox',NULL,'charge','payments','unknown','{"json":"{\"order\":\"lost\",\"effect\":\"charge\",\"fate\":\"lost\"}"}',NULL,NULL,'1',NULL,'1798715119707','1798715119206','1798715119217','1798715119217',NULL,NULL,'1798715119217',NULL,NULL,NULL),
('28f6ba348e2db8a5227fd2ed86d6f842','13d64bdc0f5295c9bfb5788aafb96829','1','call','414a74979bef08dc190eca2395f9ad9f-b981c48a4e54325e','a','payments','confirmed',NULL,NULL,NULL,'1',NULL,NULL,'1798715118585','1798715118585','1798715118585','1798715118585',NULL,NULL,NULL,NULL,NULL),
('4170ca5826d7f9cea55ad3c671aecb46','4b005044ab0dcf53302f93164d397d99','1','outbox',NULL,'ship','carrier','pending','{"json":"{\"order\":\"no-ledger\"}"}',NULL,NULL,'0',NULL,'1798715119619','1798715119619',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL),
('57624c333f48fc28265a5dec3a7c1c7e','e708534b6990453d45ee95c586cedddc','0','inline','57624c333f48fc28265a5dec3a7c1c7e-b981c48a4e54325e','payments','payments','unknown',NULL,NULL,NULL,'1',NULL,NULL,'1798715118615','1798715118615','1798715118615',NULL,NULL,NULL,NULL,NULL,NULL),
('68f690d50723c927211ac636388632d2','bd4a887638b809ac006ff851b7b12448','1','outbox',NULL,'charge','payments','pending','{"json":"{\"order\":\"pending\",\"effect\":\"charge\"}"}',NULL,NULL,'0',NULL,'1798715119596','1798715119596',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL),
('6aecd817e746d6241b1caa0c4ab69dec','13d64bdc0f5295c9bfb5788aafb96829','2','call','414a74979bef08dc190eca2395f9ad9f-44f48d206c51d9d3','b','payments','confirmed',NULL,NULL,NULL,'1',NULL,NULL,'1798715118585','1798715118585','1798715118585','1798715118585',NULL,NULL,NULL,NULL,NULL),
('6e7d2f9bd2f657e8da52423f6fec7782','72802635c726998de1938bb0b077d14d','1','outbox',NULL,'charge','payments','failed','{"json":"{\"order\":\"untold\",\"effect\":\"charge\",\"fate\":\"untold\"}"}',NULL,NULL,'1',NULL,NULL,'1798715118948','1798715118954','1798715118954','1798715118957','{"json":"\"No funds, Zoë\""}',NULL,'1','1798715119446',NULL),
('6fbeca9443a3a05af587b25915ea6061','d5ccc4bae0a79337f5b9f43a43ec7093','2','call','ccb87c88bf5352bce8732c1b44d275a4-44f48d206c51d9d3','b','payments','unknown',NULL,NULL,NULL,'1',NULL,NULL,'1798715118622','1798715118622','1798715118622',NULL,NULL,NULL,NULL,NULL,NULL),
('77727f309533c2ebb25ea4ffa59b9080','f300189f7624acff8e6fe8db9bf350d8','2','outbox',NULL,'ship','carrier','pending','{"json":"{\"order\":\"followed\",\"fate\":\"unsent\"}"}',NULL,NULL,'1',NULL,'1798715119537','1798715119003',NULL,NULL,NULL,NULL,'1798715119019',NULL,NULL,NULL),
('863bc21924c8c6c7930d98d8beac02c1','6092e8229d48747592ad444435adad45','0','inline','863bc21924c8c6c7930d98d8beac02c1-b981c48a4e54325e','payments','payments','failed',NULL,NULL,NULL,'1',NULL,NULL,'1798715118602','1798715118602','1798715118602','1798715118602',NULL,NULL,NULL,NULL,NULL),
('9a4645fa6cd89a5f1897e7775ba627dc','f666b07b85de4137f6ad562aa824dfc9','1','outbox',NULL,'charge','payments','confirmed',NULL,'charge-confirmed','-8277269930150613017','1',NULL,NULL,'1798715118716','1798715118723','1798715118723','1798715118735',NULL,NULL,NULL,NULL,NULL),
('a679cc5e9ee5cdc0f96e6f4b4dac5aa0','5f202cc8571af7cd0465829bf3213a82','1','outbox',NULL,'charge','payments','failed',NULL,NULL,NULL,'1',NULL,NULL,'1798715119104','1798715119114','1798715119114','1798715119116','{"json":"\"No funds, Zoë\""}',NULL,NULL,NULL,NULL),
('b64b99d199ef7d397d1f40217402115c','b3a502b52b6b2216002e773b23f82b81','1','outbox',NULL,'payout','bank','confirmed',NULL,'found-by-hand','-7434345611141988736','1',NULL,NULL,'1798715118893','1798715118903','1798715118903','1798715118934',NULL,'1798715118903',NULL,NULL,NULL),
('c0b9cd94b10b809fd0d9e06332a79879','f300189f7624acff8e6fe8db9bf350d8','1','outbox',NULL,'charge','payments','confirmed',NULL,'charge-followed','-5837218990897142238','1',NULL,NULL,'1798715118977','1798715118983','1798715118983','1798715118986',NULL,NULL,NULL,NULL,NULL),
('c86e4846fb4772489ba11d6129c65d29','85499d2dd677574d661bd4037ef63bf4','1','outbox',NULL,'charge','payments','failed',NULL,NULL,NULL,'1',NULL,NULL,'1798715118802','1798715118808','1798715118808','1798715118819','{"json":"\"No funds, Zoë\""}',NULL,NULL,NULL,NULL),
('e540656406bfb2693a479a2fd584532a','b93edfae35e59c18f6f7768b1e8778fd','1','outbox',NULL,'payout','bank','unknown','{"json":"{\"order\":\"waiting\",\"effect\":\"payout\",\"fate\":\"lost\"}"}',NULL,NULL,'1',NULL,NULL,'1798715118853','1798715118864','1798715118864',NULL,NULL,'1798715118864',NULL,NULL,NULL),
('f514073567aaaf743ebb54432173a49f','4467321be20d6776072b165f242db8af','1','outbox',NULL,'charge','payments','pending','{"json":"{\"order\":\"unsent\",\"effect\":\"charge\",\"fate\":\"unsent\"}"}',NULL,NULL,'1',NULL,'1798715119723','1798715119241',NULL,NULL,NULL,NULL,'1798715119250',NULL,NULL,NULL),
('fa4ab634f33a47cc5adea8b5315fef78','d5ccc4bae0a79337f5b9f43a43ec7093','1','call','ccb87c88bf5352bce8732c1b44d275a4-b981c48a4e54325e','a','payments','unknown',NULL,NULL,NULL,'1',NULL,NULL,'1798715118622','1798715118622','1798715118622',NULL,NULL,NULL,NULL,NULL,NULL),
('ffebc1e9fff408de1635b38f15dec176','5d50d81d7e05dc716762bc14216b18a0','1','outbox',NULL,'charge','payments','pending','{"json":"{\"order\":\"delayed\",\"effect\":\"charge\",\"delay\":\"36500d\"}"}',NULL,NULL,'0',NULL,'4952315119048','1798715119031',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "idempotency_entry" ("id","accountTag","keyTag","businessTag","businessScope","permit","referenceTag","acceptedAt","retention","retainUntil","sweepAt","attentionSince","version","responseStatus","account","operation","businessId","reference","commitment","local","state","hold","freeOnRefusal","follows","origin","description","alert") VALUES
('06bb80eeb8bbdcd1f6bcba327ad3ce04','1799774933764404752','4640577699112150625',NULL,NULL,NULL,NULL,'1798715117723','3153600000000','4952315117723','4952315117723',NULL,'0','201','alice','payable.entry',NULL,NULL,'1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','committed','completed',NULL,NULL,NULL,':4894374575871183495',NULL,NULL),
('13d64bdc0f5295c9bfb5788aafb96829','1799774933764404752','-8530783571314185543','-8530783571314185543','-8938474194344136665','0',NULL,'1798715118585','3153600000000','4952315118585','4952315118585',NULL,'0','200','alice','calls','call-paid',NULL,'1::HJw48NE5NE-YbkCxMk-D500300OsCVbt','committed','completed',NULL,NULL,NULL,NULL,NULL,NULL),
('172d6bcaf6d0e05e3a86f5b498f79520','384276974392803404','944061406985163335',NULL,NULL,NULL,NULL,'1798715117880','34560000000','1833275117880','1833275117880',NULL,'0','201','','POST /carts/donate',NULL,NULL,'1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','committed','completed',NULL,NULL,NULL,NULL,NULL,NULL),
('2865c581b5343ecd1eee511d8fedddf7','1799774933764404752','-8974474181735090862',NULL,NULL,NULL,NULL,'1798715117851','3153600000000','4952315117851','4952315117851',NULL,'0','201','alice','POST /carts/:id/settle',NULL,NULL,'1::hkZWV2qN499WdVHT59Ot62Tv4DqsTOAn','committed','completed',NULL,NULL,NULL,NULL,NULL,NULL),
('2f51415da6b412195af42d8a1e5ac338','1799774933764404752','-7241305260405905196','-7241305260405905196','-7641710252835351146','0','-5870465432684005443','1798715119206','3153600000000','4952315119206',NULL,'1798715119220','0','201','alice','payments','lost','2b8220de-367b-4428-9b78-986bf7deda03','1::jYjDKjmUIhM3NSE1ht2GLrL6nFk7hnxh','committed','unknown',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought lost\""}',NULL),
('3270f6d91df22e8b003140e8a0aa9360','1799774933764404752','-4626087309598592221',NULL,NULL,NULL,NULL,'1798715117680','3153600000000','4952315117680','4952315117680',NULL,'0','201','alice','payable.entry',NULL,NULL,'1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','committed','completed',NULL,NULL,NULL,'1059956520740701815:3512937742570191037',NULL,NULL),
('419dd0684bd1065093a3d173bcfd2581','1799774933764404752','8595357768794329420','8595357768794329420','-9222752946864788101',NULL,NULL,'1798715118479','3153600000000','4952315118479','4952315118479',NULL,'2',NULL,'alice','reviewed','never-ran',NULL,'1::juZMkajfphcrBitZRvDjIMVjKidFD26k','unfinished','failed','never_ran',NULL,NULL,NULL,'{"json":"\"Zoë bought never-ran\""}',NULL),
('4467321be20d6776072b165f242db8af','1799774933764404752','9222529536447615555','9222529536447615555','-2710013249130776278','0','-4889538905660338275','1798715119241','3153600000000','4952315119241',NULL,'1798715419241','0','201','alice','payments','unsent','d86f5dcc-c96a-4414-864e-7461e365b550','1::h9THzY3UP7O2zfQd7YYO0katcqwbEonO','committed','partial',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought unsent\""}',NULL),
('4b005044ab0dcf53302f93164d397d99','1799774933764404752','-6955327599313585037',NULL,NULL,NULL,NULL,'1798715119619','3153600000000','4952315119619',NULL,'1798715419619','0',NULL,'alice','mails',NULL,NULL,'','committed','partial',NULL,NULL,NULL,NULL,NULL,NULL),
('55753d2b5c6abbdcbd3a0588230a176c','1799774933764404752','-3132215999563433590','-3132215999563433590','7076302696192795298','0',NULL,'1798715118443','3153600000000','4952315118443',NULL,'1798715118443','1',NULL,'alice','reviewed','in-gap',NULL,'1::AcNVtImhIaV9UetKhx6tuQN1ZE4vK3ly','unknown','unknown','open',NULL,NULL,NULL,'{"json":"\"Zoë bought in-gap\""}',NULL),
('568aeeb5e0b4167489608b8c17cfa88a','1799774933764404752','-7193599636974936760','-7193599636974936760','-9174233053553935055','0','-2798046756780664657','1798715118185','3153600000000','4952315118207','4952315118207',NULL,'1','201','alice','rentals','released','5821486e-7da1-4cc1-8461-4eddefe2a39f','1::G-IAQs_rhVk95_yu9IWqwe10Lo50Z97J','committed','completed',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought released\""}',NULL),
('5d50d81d7e05dc716762bc14216b18a0','1799774933764404752','-8914964107126673696','-8914964107126673696','-9188708919835803265','0','-6237411157791235446','1798715119031','3153600000000','4952315119031',NULL,'4952315419048','0','201','alice','payments','delayed','90773686-b05f-4e49-9755-5b505209fd2f','1::drni1SJaGebDqJfojcdpaHPW64XlkAjs','committed','partial',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought delayed\""}',NULL),
('5f202cc8571af7cd0465829bf3213a82','1799774933764404752','-3701312282869357086','-3701312282869357086','-484700045587748137','0','-5315082849590125932','1798715119104','3153600000000','4952315119104','4952315119104',NULL,'0','201','alice','cards','card-declined','b9fef338-2e77-4771-9453-642cb3bc418b','1::aSI61sHfL_Xe-vQbdq07YyPnYn_1ajn5','committed','partial',NULL,'1',NULL,NULL,'{"json":"\"Zoë bought card-declined\""}',NULL),
('6092e8229d48747592ad444435adad45','1799774933764404752','-3779606530940794093','-3779606530940794093','-5233317135092321012',NULL,NULL,'1798715118602','3153600000000','4952315118602','4952315118602',NULL,'0','402','alice','calls','call-declined',NULL,'1::HJw48NE5NE-YbkCxMk-D500300OsCVbt','refused','failed',NULL,NULL,NULL,NULL,NULL,NULL),
('6f0fcff01b025b4179284127df9e5842','1799774933764404752','-7460200664578621307','-7460200664578621307','8077981848740776696','0','-9017071045829525725','1798715118286','3153600000000','4952315118410','4952315118410',NULL,'2','201','alice','reviewed','happened','98deaf02-efe1-4d70-b8fc-713d925d6b22','1::mTMa5JJ1OSxRQ6rFpVapcxi01-mNooUH','committed','completed','happened',NULL,NULL,NULL,'{"json":"\"Zoë bought happened\""}',NULL),
('6fdec5365cd85d84f013b1eb14a97af2','1799774933764404752','-1751179614494082562','-1751179614494082562','-1790019096220027887','0','8777530413655635632','1798715118219','3153600000000','4952315118219',NULL,'1798715118247','1','201','alice','reviewed','held','a58332fc-21dd-4201-9eaa-86b9ee81f3de','1::WPSJbk2ioAwgDjjxGj594SKZWwEVsa8A','committed','completed','open',NULL,NULL,NULL,'{"json":"\"Zoë bought held\""}',NULL),
('72802635c726998de1938bb0b077d14d','1799774933764404752','5266174361503553449','5266174361503553449','-1136481899311438575','0','1703321437018351918','1798715118948','3153600000000','4952315118948',NULL,'1798715118957','0','201','alice','payments','untold','ed8bb910-7894-491d-aa3e-55f4aecec590','1::gi5cSQb7puKjLN3R5wQ2EhrqKO5WaLMV','committed','partial',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought untold\""}',NULL),
('77429d2b855f4b9b01b0dfba43b0c742','1799774933764404752','6999417526748246295','6999417526748246295','-9178615609001405982','0','-8763005182351378616','1798715118488','3153600000000','8105915118563','8105915118563',NULL,'5','201','alice','payments','authorized','46e8d570-3578-4a5e-81a0-9fa676302fc8','1::Q3LPZRJZzHB3iCk5FGTRG4inc8OxU_BD','committed','completed',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought authorized\""}',NULL),
('82c15013145cc303b9155a9cb13395c6','1799774933764404752','-4735946323612335144','-4735946323612335144','5350962446345305414','-4262265135031915944',NULL,'1798715118644','3153600000000','4952315118644',NULL,'1798715118702','3',NULL,'alice','calls','corrected',NULL,'1::HJw48NE5NE-YbkCxMk-D500300OsCVbt','unfinished','partial',NULL,NULL,NULL,NULL,NULL,NULL),
('85499d2dd677574d661bd4037ef63bf4','1799774933764404752','2651365006479822605','2651365006479822605','-6315076119733451843','0','4464806867379067749','1798715118802','3153600000000','4952315118802',NULL,'1798715118819','0','201','alice','payments','declined','cbcee94e-a83c-4aae-a4f3-b4b2a88f74d7','1::b3Hy6bhCyVWegRkKR_7CkAdJmRKwwb2z','committed','partial',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought declined\""}',NULL),
('b3a502b52b6b2216002e773b23f82b81','1799774933764404752','3940989737366073488','3940989737366073488','3295614756347372134','0','-20454179008034487','1798715118893','3153600000000','4952315118893','4952315118893',NULL,'1','201','alice','payments','settled','f3eacf94-d2b6-4b57-b1fa-1133c47c1bcb','1::nOXDBM9hP36sdQwxYeAeImguhwJ10qBl','committed','completed',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought settled\""}',NULL),
('b93edfae35e59c18f6f7768b1e8778fd','1799774933764404752','1917556146305015729','1917556146305015729','3782720847930157146','0','-8624451953756263034','1798715118853','3153600000000','4952315118853',NULL,'1798715118868','0','201','alice','payments','waiting','e4034cc0-3299-4978-ac08-a287ab81d058','1::hNVSuk7QU0jv1CwadAFCHEEuenNcqE_9','committed','unknown',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought waiting\""}',NULL),
('bd4a887638b809ac006ff851b7b12448','1799774933764404752','-2435988941904042021','-2435988941904042021','6075731219484550025','0','-3299866198722417298','1798715119596','3153600000000','4952315119596',NULL,'1798715419596','0','201','alice','payments','pending','8d7c482b-302a-4d0c-b061-75d36cac2fb9','1::rp8WCAJgyZrt7n7rJLRQwkS5nTB5dN5u','committed','partial',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought pending\""}',NULL),
('bd7ccdde37c418cb9300b0c97c7ac71e','1799774933764404752','-6890746387904284225','6999417526748246295','-9178615609001405982','-6670568940915425763','-2710342616823450581','1798715118532','3153600000000','4952315118532','4952315118532',NULL,'0','201','alice','payments','authorized','b658a504-363f-4fd0-9970-096e9623d80e','1::Q3LPZRJZzHB3iCk5FGTRG4inc8OxU_BD','committed','completed',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought authorized\""}',NULL),
('c6efda139de31f5b8a02c2695cbe4814','1799774933764404752','3695840476688152408','3695840476688152408','-7268926815692128353','0','-3576484188079848518','1798715118337','3153600000000','4952315118420','4952315118420',NULL,'2','201','alice','reviewed','dismissed','d7b093b1-66e3-465a-8396-13bbe91ee98f','1::aMEr2asMGv8CxrSXyRP7f-JXFIKnKpb9','committed','completed','dismissed',NULL,NULL,NULL,'{"json":"\"Zoë bought dismissed\""}',NULL),
('d24345fbdb48ce6364531e9b84f4e609','1799774933764404752','-5151715700568938784','-5151715700568938784','3251133260162410952','0','7757980426630685305','1798715118150','3153600000000','4952315118150','4952315118150',NULL,'0','201','alice','payments','paid','0c94011c-d5aa-4172-acb2-ffe7f6154532','1::hW8REoM9K3mUfvtPZeAnkNTPGC8zobpb','committed','completed',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought paid\""}',NULL),
('d5ccc4bae0a79337f5b9f43a43ec7093','1799774933764404752','5918959503012332722','5918959503012332722','858384939274652057','0',NULL,'1798715118622','3153600000000','4952315118622',NULL,'1798715118622','0',NULL,'alice','calls','calls-lost',NULL,'1::HJw48NE5NE-YbkCxMk-D500300OsCVbt','unfinished','unknown',NULL,NULL,NULL,NULL,NULL,NULL),
('e6bf0ffdbb095b8419a845ed5876a26c','1799774933764404752','-4066267921080288273','-4066267921080288273','-517040528619869679','0','2642376494238157493','1798715119066','3153600000000','4952315119066',NULL,'1798715119087','1','201','alice','payments','mistaken','0018b129-6a6d-48c2-9e82-2218d021b314','1::i_0oV3uX4Rif3-_-8-uFPNWF_8CrTWha','committed','partial',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought mistaken\""}',NULL),
('e708534b6990453d45ee95c586cedddc','1799774933764404752','-4455449029362138378','-4455449029362138378','4933087402606433718','0',NULL,'1798715118615','3153600000000','4952315118615',NULL,'1798715118615','0',NULL,'alice','calls','call-lost',NULL,'1::HJw48NE5NE-YbkCxMk-D500300OsCVbt','unfinished','unknown',NULL,NULL,NULL,NULL,NULL,NULL),
('f300189f7624acff8e6fe8db9bf350d8','1799774933764404752','5529627246321427527','5529627246321427527','-37374316071821923','0','2723797216327958016','1798715118977','3153600000000','4952315118977',NULL,'1798715418977','0','201','alice','payments','followed','c8a0e31b-251d-497a-8a8d-6cfcaacf062c','1::GAz17krUjq-rXMDKGsQbv272csunErgf','committed','partial',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought followed\""}',NULL),
('f666b07b85de4137f6ad562aa824dfc9','1799774933764404752','8909532231612580199','8909532231612580199','-4663962317197628754','0','-6157925799695483720','1798715118716','3153600000000','4952315118716','4952315118716',NULL,'0','201','alice','payments','confirmed','f8295bd7-8dcb-4cb5-aff8-8741c66ef959','1::rpHCv2dERtKEzQGXOHapTm0rSgi9vEYh','committed','completed',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought confirmed\""}',NULL),
('fc743c4b92216d50220dfe67ba2a9d33','1799774933764404752','8511300236323937481','8511300236323937481','-6055605157556758144','0','-5533424867976146233','1798715118170','3153600000000',NULL,NULL,NULL,'0','201','alice','rentals','rented','4295b955-1554-4793-a3f3-373020c722a7','1::b1cPdkWtyBT2dKZ68_sloH3FgdBsRXZQ','committed','completed',NULL,NULL,NULL,NULL,'{"json":"\"Zoë bought rented\""}',NULL);
INSERT INTO "idempotency_gap" ("id","startsAt","endsAt","holdsUndated","declaredAt","declaredBy","reason","closedAt","closedBy","closingReason","correctedAt") VALUES
('d97f4cca31e0be4485435ae5b71c4e72','1577836800000','1580515200000','0','1798715117111','Zoë','Asked the customer''s bank',NULL,NULL,NULL,NULL);
INSERT INTO "idempotency_horizon" ("id","operation","recognizedSince") VALUES
('31504e07d664e52bc2a7a52d30991331','POST /carts/donate','1798715116887'),
('3ff6f8a0952ea2dd07b44fa0cfc8410a','POST /carts/:id/settle','1798715116887'),
('50b9839ae49e264c8ba932db0e7161cd','payments','1798715116885'),
('644b39b40847c251fc0645eea23ea473','calls','1798715118587'),
('aadd0d53347dc07b549c09d6491c5c19','reviewed','1798715116885'),
('d224b9fd17a90976009a1afe1a1b04c4','rentals','1798715116886'),
('e8a4ef09fb99f999084a208b8b735459','payable.entry','1798715116883'),
('ef50e822d5cbb343a85fcdd7648a3c43','cards','1798715116886');
INSERT INTO "idempotency_intent" ("id","entryId","scope","commitment","issuedAt","expiresAt","spentBy") VALUES
('055749f0954b9c11cd77b63fc334dfa9','77429d2b855f4b9b01b0dfba43b0c742','edddb674ff62279f8eb88755e864f126','1::Q3LPZRJZzHB3iCk5FGTRG4inc8OxU_BD','1798715118518','4952315118518','bd7ccdde37c418cb9300b0c97c7ac71e'),
('21d0dc13e02d79f35b919261250f5545','77429d2b855f4b9b01b0dfba43b0c742','edddb674ff62279f8eb88755e864f126','1::Q3LPZRJZzHB3iCk5FGTRG4inc8OxU_BD','1798715118563','1798715118579',NULL),
('a26f6efdcbcbbfa16467753e25934a90','77429d2b855f4b9b01b0dfba43b0c742','edddb674ff62279f8eb88755e864f126','1::Gt81N8RwWyTxHoG9C1W_O47zUm_u3NUH','1798715118559','4952315118559',NULL),
('eff0887d91cf62e2826517933608ad07','77429d2b855f4b9b01b0dfba43b0c742','edddb674ff62279f8eb88755e864f126','1::Q3LPZRJZzHB3iCk5FGTRG4inc8OxU_BD','1798715118550','4952315118550',NULL);
INSERT INTO "idempotency_record" ("id","accountTag","fingerprint","state","status","response","expiresAt") VALUES
('00b5a2eeb077d993df15c1f5df1ca30e','1799774933764404752','1::EuMXzqTPLmSNuZVYmgCXP65tbn2Z98Ai','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-8cWZRYlDWgVtIY2DWd130sJZzxc\""},"base64":"eyJpZCI6ImI3ZjQxNjFiLTg4ZGYtNGI5NS05MWY5LTMzMjgzODg5MmIwNCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117625'),
('048384fa12392134e0c3b08e9b715a21','1799774933764404752','1::1KdyL8kzgSbejEKaYeVW_byvd3RHM3IM','failed','409','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"3a-7T2bCUENRcIonDSnHJy4uWZkq3s\""},"text":"{\"message\":\"Sold out\",\"error\":\"Conflict\",\"statusCode\":409}"}','4952315117236'),
('05bb5c411dd66e6521043d13439682f1','1799774933764404752','1::9UqBxnPsiuQt9BJK-WxxBWS7U3G3XFrk','completed','200','{"headers":{"content-type":"application/x.idempotency-values"},"base64":"eyJpZCI6IjZmNjkyYmIxLTJlMTAtNGMxZS04NDdiLTU1YzUzOGE3MjFhNyIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315118081'),
('06bb80eeb8bbdcd1f6bcba327ad3ce04','1799774933764404752','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-BKkfk9nuf37RHy6mWMHKLsYaEvk\""},"base64":"eyJpZCI6ImQzYmI1MjZjLTVjNmItNGVjMC05MzEzLWM3Yzk1OGE3Y2U1MCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0=","origin":":4894374575871183495"}','1798715117728'),
('0aa4461e997f12e007a812016a591076','1799774933764404752','1::smh1X4R56A_G9n7Ob5zWCqCOTwzIXHbZ','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-dSYsS0dyHA9rT4iGkOGOXOIp7bc\""},"base64":"eyJpZCI6ImM1OWE4NDE2LWEwOWEtNGNlYi04M2FmLTRhNzI2ZDdmN2MyMiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117737'),
('13d64bdc0f5295c9bfb5788aafb96829','1799774933764404752','1::HJw48NE5NE-YbkCxMk-D500300OsCVbt','completed','200','{"headers":{"content-type":"application/x.idempotency-values"},"text":"{\"$\":\"undefined\"}"}','4952315118595'),
('172d6bcaf6d0e05e3a86f5b498f79520','384276974392803404','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-98g4tozHftu+UE02Am76ko0rRcE\""},"base64":"eyJpZCI6ImI3NTNlNTMwLWYzZTgtNDQ2MS04MDY3LWM0NTdlYjczMDBlYSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715117884'),
('195d67c1877369999c6b0403fc78cf77','5891097281067075572','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-b/8fv2Cs1EFsK9DMs4vBZknCrVw\""},"base64":"eyJpZCI6ImRiNjM2ZWNkLTk2MTgtNDFmYi05OTdmLTM2NTEwYWU1ODFjYSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117897'),
('1a944e7d45242b6f3b2ef237e6d88bb4','1799774933764404752','1::n5vSxUShkM1xPsg-tS-whDHPNC6vWux5','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-Mjq5qIWPEwbLudLUphqE4d+KiyI\""},"base64":"eyJpZCI6ImM1NzJjODRjLTk3MWYtNDFiNy04MGVlLTY1NzJlMWI4OGZlNiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117821'),
('1b419fd54d98d1f82fda90d2e1b9b1c5','1799774933764404752','1::hkZWV2qN499WdVHT59Ot62Tv4DqsTOAn','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-lLU07Q9Q85/CLMqgkYjxL+lTVGc\""},"base64":"eyJpZCI6IjUzYTJlMGYzLWMzMjEtNGUwYy1iZmE1LTViODEwNTNiMTRmZiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117830'),
('2686c25bd18de8f37cbcfe1ad6563dda','1799774933764404752','1::u5v6KoiS4VhR9nmwit7UJCNi59WjzlLN','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-Gz34I8JChZOtm5b+CQCFxHyo1+o\""},"base64":"eyJpZCI6IjhkNzM4NDE4LTM0NTYtNDA2My1iNDU1LTUwNDZiYTU4NWM5MSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117927'),
('2865c581b5343ecd1eee511d8fedddf7','1799774933764404752','1::hkZWV2qN499WdVHT59Ot62Tv4DqsTOAn','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-VCaITfNMNPALTVquimrsyzUDR4A\""},"base64":"eyJpZCI6Ijc5NTY1ZmY1LWY2YTYtNDlkYi04OTVkLTAxNjVmNzFkYWUxYSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715117859'),
('2a1ac5e34fdf2db2cd8a30ba36905f82','1799774933764404752','1::hkZWV2qN499WdVHT59Ot62Tv4DqsTOAn','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-IxGXU2FIloRQ0qCvkeQJ+v+N/GQ\""},"base64":"eyJpZCI6ImNmMDMzZDNmLTgzMWMtNDcxNi04OGJjLTU4YjRhYzgzMDUzMCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0=","origin":"1059956520740701815:"}','4952315117916'),
('2b690e9c33a9c3687a335678c534b955','1799774933764404752','1::iXyfITpyo24PVM6sAobjDPYhuQu0vruO','completed','200','{"headers":{"content-type":"application/x.idempotency-values"},"text":"{\"id\":\"dca4073a-5f54-4ba5-a9d1-c30e899bd034\",\"at\":{\"$\":\"date\",\"v\":0},\"title\":\"Receipt dca4073a-5f54-4ba5-a9d1-c30e899bd034\"}"}','4952315118035'),
('2b8d1eb2397c446360c6a65232349329','1799774933764404752','1::oVW4iCS31sMyMlaWsdt8HXN_gIdMcheO','failed','409','{"headers":{"content-type":"application/x.idempotency-error"},"text":"{\"name\":\"ConflictException\",\"message\":\"Sold out at a6187342-e395-45b4-a778-5452a4f169a2\",\"details\":{},\"http\":{\"type\":\"ConflictException\",\"status\":409,\"response\":{\"message\":\"Sold out at a6187342-e395-45b4-a778-5452a4f169a2\",\"error\":\"Conflict\",\"statusCode\":409}}}"}','4952315118054'),
('2f51415da6b412195af42d8a1e5ac338','1799774933764404752','1::jYjDKjmUIhM3NSE1ht2GLrL6nFk7hnxh','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-PZvptt8wDEljEh+lMJFx062j9SA\""},"base64":"eyJpZCI6IjJiODIyMGRlLTM2N2ItNDQyOC05Yjc4LTk4NmJmN2RlZGEwMyIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715119211'),
('3270f6d91df22e8b003140e8a0aa9360','1799774933764404752','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-L8wWn7UU6/rd/kL2jk6IJdLuA8w\""},"base64":"eyJpZCI6IjFiNjUwYjQ3LWJiOTEtNDk2MS05Y2NjLWU2YjlkMzI3Y2MzNSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0=","origin":"1059956520740701815:3512937742570191037"}','1798715117691'),
('381e6650ed1975eea9c0fc1423059932','1799774933764404752','1::hkZWV2qN499WdVHT59Ot62Tv4DqsTOAn','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-sx0HVSZjEPtTlIuiS9NBcvLf6Ho\""},"base64":"eyJpZCI6IjFmNzE1YjBiLTRlZmItNDNmZS05M2IxLTNhM2QzODRjMmEwOCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117780'),
('398f79686c637cc50b5dccfe8731683a','-7616956298288734835','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-z7aM51M7EowAbLJ/yhMVeo//V5U\""},"base64":"eyJpZCI6IjVmZDc2YjgxLTQwZWYtNGQ4OS1hZDliLTYwYjVlNGRmNzI3YiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117596'),
('406546e49affc3135f8f2cf8c8b85dce','1799774933764404752','1::TYdz3TuRTEIsBRXeQxsLqstaGvSoQneb','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-bX+pM96z9Zn84xIQbIUFNVEm0cc\""},"base64":"eyJpZCI6IjM0MmNkZjcwLTM1ODgtNDAwZS1hYjY0LTE5ZDM5MDhhZTk0YSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117555'),
('4424c1e9b5e8d1a50ebaa4962a6a2794','1799774933764404752','1::uR7pv3UAG01dgKR1Nc0M3pQbdRgARyTx','completed','200','{"headers":{"content-type":"application/x.idempotency-values"},"text":"{\"id\":\"7b832ff9-83ea-4c2e-96dd-7c885efdead0\",\"at\":{\"$\":\"date\",\"v\":0},\"title\":\"Receipt 7b832ff9-83ea-4c2e-96dd-7c885efdead0\"}"}','4952315118030'),
('4467321be20d6776072b165f242db8af','1799774933764404752','1::h9THzY3UP7O2zfQd7YYO0katcqwbEonO','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-dMVz9xr27+z651tIX+bC7vp3X6I\""},"base64":"eyJpZCI6ImQ4NmY1ZGNjLWM5NmEtNDQxNC04NjRlLTc0NjFlMzY1YjU1MCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715119244'),
('4e12a423a0fd3fa46ab94e633af8dbc9','1799774933764404752','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-U2VDWbbN5lnY2i40gEC6kb2pllM\""},"base64":"eyJpZCI6IjRlOTdhYjM5LWViMTktNDhmZC1iZTk2LTllZWU0YmUxOWZmNiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0=","origin":"1270020100932249866:874410354795256958"}','4952315117702'),
('52372a2024bc445db87fe782e51b566a','1799774933764404752','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','completed','201','{"headers":{"location":"/receipts/83150ff4-af0d-4bf2-9bab-e550ff94347c","x-receipt":["a","b"],"content-type":"text/html; charset=utf-8","etag":"W/\"1c-foGsOtHKvJvkImuyRJhLaFWubhg\""},"text":"It''s a \"receipt\" \\ in ASCII\n"}','4952315117440'),
('568aeeb5e0b4167489608b8c17cfa88a','1799774933764404752','1::G-IAQs_rhVk95_yu9IWqwe10Lo50Z97J','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-w5/f8jDBX0HBCpR3dnck57i7Mg8\""},"base64":"eyJpZCI6IjU4MjE0ODZlLTdkYTEtNGNjMS04NDYxLTRlZGRlZmUyYTM5ZiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118188'),
('5d50d81d7e05dc716762bc14216b18a0','1799774933764404752','1::drni1SJaGebDqJfojcdpaHPW64XlkAjs','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-OhBsZ80i6WRnR/MEgZQ2rnJMhZM\""},"base64":"eyJpZCI6IjkwNzczNjg2LWIwNWYtNGU0OS05NzU1LTViNTA1MjA5ZmQyZiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715119055'),
('5f202cc8571af7cd0465829bf3213a82','1799774933764404752','1::aSI61sHfL_Xe-vQbdq07YyPnYn_1ajn5','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-PLxwoDB+i1KIKNesnT3HiA4uVeI\""},"base64":"eyJpZCI6ImI5ZmVmMzM4LTJlNzctNDc3MS05NDUzLTY0MmNiM2JjNDE4YiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315119112'),
('6092e8229d48747592ad444435adad45','1799774933764404752','1::HJw48NE5NE-YbkCxMk-D500300OsCVbt','failed','402','{"headers":{"content-type":"application/x.idempotency-error"},"text":"{\"name\":\"HttpException\",\"message\":\"Not paid.\",\"details\":{},\"http\":{\"type\":\"HttpException\",\"status\":402,\"response\":\"Not paid.\"}}"}','4952315118607'),
('63db616096eb81a122ea52ac7cd23653','1799774933764404752','1::Vh1HWPc8r20O3_SZ64dFwD6kqhlrQnk2','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-iRawPWNtP3DISVjcz6AgWccniL0\""},"base64":"eyJpZCI6IjNhMGJkMWRlLWVmNjMtNDg3OS1iMDA4LTU4ZTFkN2ZkNzZlNyIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117187'),
('68858c823784252476ea2042bb261fe9','1799774933764404752','1::34RMfS019y7VAlrSZEX98wkQOtJRIAea','failed','500','{"headers":{"content-type":"application/x.idempotency-error"},"base64":"eyJuYW1lIjoiRXJyb3IiLCJtZXNzYWdlIjoiUnBjIEV4Y2VwdGlvbiIsImRldGFpbHMiOnt9LCJycGMiOnsiZXJyb3IiOnsiY29kZSI6InNvbGRfb3V0Iiwic2FsZSI6eyJpZCI6ImNkMzhjNGQxLTI5YTgtNDdmNy04ZmIwLTBmZTVhZTFiNzIwNCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn19fX0="}','4952315118116'),
('68f2d7187b7461541637cff025bd2a89','4890410298323104897','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-b4Yvl0S5GkklYawznUiuVDdxPE4\""},"base64":"eyJpZCI6ImVhZGNlOGJmLTg0ODItNDAyYi04YWIwLTU4ZmE0MmMzZWUyNiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117582'),
('6f0fcff01b025b4179284127df9e5842','1799774933764404752','1::mTMa5JJ1OSxRQ6rFpVapcxi01-mNooUH','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-B4DxFYZrc0N6fW4LeaUCYANVtEE\""},"base64":"eyJpZCI6Ijk4ZGVhZjAyLWVmZTEtNGQ3MC1iOGZjLTcxM2Q5MjVkNmIyMiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118295'),
('6fdec5365cd85d84f013b1eb14a97af2','1799774933764404752','1::WPSJbk2ioAwgDjjxGj594SKZWwEVsa8A','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-XHtkeoRwuR7iZ8nQ7/vYdhKsrjU\""},"base64":"eyJpZCI6ImE1ODMzMmZjLTIxZGQtNDIwMS05ZWFhLTg2YjllZTgxZjNkZSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118231'),
('72802635c726998de1938bb0b077d14d','1799774933764404752','1::gi5cSQb7puKjLN3R5wQ2EhrqKO5WaLMV','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-BO3X2qg42bCG3LsgtakTtdiVr6U\""},"base64":"eyJpZCI6ImVkOGJiOTEwLTc4OTQtNDkxZC1hYTNlLTU1ZjRhZWNlYzU5MCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118952'),
('75dd710afe47e77dc1e4e8b671c31cf1','1799774933764404752','1::hkZWV2qN499WdVHT59Ot62Tv4DqsTOAn','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-11CZ6wEA8qaXhQHnDJXq5E27x/c\""},"base64":"eyJpZCI6IjI0ZWQ4Y2ZmLTZmYTUtNDY1NC1hNjFkLWNkNDUyMTBmZDQ0ZSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0=","origin":"-5767058395647446453:-7853511712583201737"}','4952315117940'),
('77429d2b855f4b9b01b0dfba43b0c742','1799774933764404752','1::Q3LPZRJZzHB3iCk5FGTRG4inc8OxU_BD','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-zHXSf5ZnPQTh2+guRt0diQNSzk4\""},"base64":"eyJpZCI6IjQ2ZThkNTcwLTM1NzgtNGE1ZS04MWEwLTlmYTY3NjMwMmZjOCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118496'),
('7b382630c6a3fa691041e6d09ed9c681','1799774933764404752','1::hkZWV2qN499WdVHT59Ot62Tv4DqsTOAn','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-FrJiMcp/kLIikv8x/W5uaB4kQXY\""},"base64":"eyJpZCI6IjhkMmYzOWM0LWNmM2QtNDBhMC1hYmM0LTY0NmUwMDhjZTNlZCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117791'),
('7bd9b572298a573c4e5ceb4ece28e1a6','1799774933764404752','1::hTg01R-9uyS-rvoDgkqyRERl_4u4ctYq','completed','201','{"headers":{"content-type":"image/png"},"base64":"AP+A"}','4952315117417'),
('85499d2dd677574d661bd4037ef63bf4','1799774933764404752','1::b3Hy6bhCyVWegRkKR_7CkAdJmRKwwb2z','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-HngdmMdxy+AIjbn209w2VHNqHkY\""},"base64":"eyJpZCI6ImNiY2VlOTRlLWE4M2MtNGFhZS1hNGYzLWI0YjJhODhmNzRkNyIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118806'),
('857b614d5975827d20dd35cec10501af','1799774933764404752','1::HJw48NE5NE-YbkCxMk-D500300OsCVbt','completed','200','{"headers":{"content-type":"application/x.idempotency-values"},"text":"{\"key\":\"4170ca5826d7f9cea55ad3c671aecb46\"}"}','4952315119619'),
('85c20f9a077d0b263f5273d9c005f139','1799774933764404752','1::TGGx3B6h80tsz48M5PlmlnYSpS1h1y9w','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-7lRGf3GWLUUFgXWrWU1gxGCwTgE\""},"base64":"eyJpZCI6ImYyODUzODU2LTYyN2UtNDRiOS04Y2JiLTAwNjYyZTcwNTUwOCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117340'),
('878f18bb0843682730fd6510b4744509','1799774933764404752','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-L8csJlhrXUpBCqJM/3Co87fD6gk\""},"base64":"eyJpZCI6ImU1NmUwNjQ4LTNiNWYtNDU1NS1iZDMyLWY1Y2ZiMmJjN2RjZSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0=","origin":":-2804604021340083705"}','4952315117717'),
('88348a3f62b5c07f14b9fbc6373b74c3','1799774933764404752','1::alhFpnajlvVQdGFWgGEm1GgwxvVjAjiI','completed','200','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-gj5Frb80UyyRJxhtTDOrbzMKdGQ\""},"base64":"eyJpZCI6IjFhZWJiYjZjLWU3NTYtNDlkZi1iMjYwLWE2YmM3MjU2NmU4OSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117744'),
('992a912ec3dbc2fbf22835a66708c33c','1799774933764404752','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','failed','502','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-wU2WfVZk8ZMLDRDtjGCU6VIGXAQ\""},"base64":"eyJpZCI6IjU2NGE5NTc5LWUyMzYtNGQ4NC1hNjZkLWQwMzc4NDk0MDVlMCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117535'),
('9e4288f3c8d736bf49b230ac39adf256','1799774933764404752','1::hkZWV2qN499WdVHT59Ot62Tv4DqsTOAn','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-Wv06lYKj8wRCE/5Dblbny8nzs98\""},"base64":"eyJpZCI6IjYwNmJmMDhlLWEzZmYtNDc3ZC05OGE3LWY4YWNmOGJkYmMyOSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117906'),
('ac3143d2411166464649e2d5d0a764af','121697102442196629','1::HJw48NE5NE-YbkCxMk-D500300OsCVbt','completed','200',NULL,'4952315118135'),
('b0d66d388a53eca994e1f311d409cf13','-690680876034356807','1::TGGx3B6h80tsz48M5PlmlnYSpS1h1y9w','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-jUUlmDuyLXxij1tXQyQJwyCQUxg\""},"base64":"eyJpZCI6IjZmMTYzNDkzLTE4ZTctNDU4ZC1iN2ZmLWZhZjBhNTcwMTk4YyIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117310'),
('b3a502b52b6b2216002e773b23f82b81','1799774933764404752','1::nOXDBM9hP36sdQwxYeAeImguhwJ10qBl','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-PC8wkD1+P5ldl2oC8cGvNAZBMBs\""},"base64":"eyJpZCI6ImYzZWFjZjk0LWQyYjYtNGI1Ny1iMWZhLTExMzNjNDdjMWJjYiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118897'),
('b93edfae35e59c18f6f7768b1e8778fd','1799774933764404752','1::hNVSuk7QU0jv1CwadAFCHEEuenNcqE_9','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-LtmaJj3Uk0v4gZJpf60aX/hR8zY\""},"base64":"eyJpZCI6ImU0MDM0Y2MwLTMyOTktNDk3OC1hYzA4LWEyODdhYjgxZDA1OCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118857'),
('bd4a887638b809ac006ff851b7b12448','1799774933764404752','1::rp8WCAJgyZrt7n7rJLRQwkS5nTB5dN5u','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-/780En4QfTcyv23ZhL0SKexjkaU\""},"base64":"eyJpZCI6IjhkN2M0ODJiLTMwMmEtNGQwYy1iMDYxLTc1ZDM2Y2FjMmZiOSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715119604'),
('bd7ccdde37c418cb9300b0c97c7ac71e','1799774933764404752','1::Q3LPZRJZzHB3iCk5FGTRG4inc8OxU_BD','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-asFUdb/Mz4i4y9BMyGDufFk2PlM\""},"base64":"eyJpZCI6ImI2NThhNTA0LTM2M2YtNGZkMC05OTcwLTA5NmU5NjIzZDgwZSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118538'),
('c6efda139de31f5b8a02c2695cbe4814','1799774933764404752','1::aMEr2asMGv8CxrSXyRP7f-JXFIKnKpb9','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-xhHpsWT/4s0Nk2A/OsLmEOeSZL0\""},"base64":"eyJpZCI6ImQ3YjA5M2IxLTY2ZTMtNDY1YS04Mzk2LTEzYmJlOTFlZTk4ZiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118346'),
('c8df4171e759e8613162d7d0bbad82cb','384276974392803404','1::84poxI-S4uOMv4QVk7Zz0zX7XjV070xT','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-iR/KyKcdaRK31Aq4xeX59zYvefo\""},"base64":"eyJpZCI6Ijk3OTZmOWUxLTA1MzQtNDM5OC05NmU2LWM2N2ExODAwZjUzOCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117873'),
('c968bd945703e4d2eb70b092d71125c8','1799774933764404752','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','completed','204','{"headers":{},"text":""}','4952315117472'),
('d24345fbdb48ce6364531e9b84f4e609','1799774933764404752','1::hW8REoM9K3mUfvtPZeAnkNTPGC8zobpb','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-K7XsXhnJ/N2SmOYxgk2QzeIST2g\""},"base64":"eyJpZCI6IjBjOTQwMTFjLWQ1YWEtNDE3Mi1hY2IyLWZmZTdmNjE1NDUzMiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118154'),
('d589e72d9547d6a29fc50f7d9a6eae24','1799774933764404752','1::EuMXzqTPLmSNuZVYmgCXP65tbn2Z98Ai','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-3sSVwGVPAeTrg+el4UOYN49BA0I\""},"base64":"eyJpZCI6IjZhMWEyZjlkLTZmODgtNDE1Zi1iOTMxLTVlOTYwNDQ3NWJjOCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117609'),
('d63893a2db68d9d2dce9b2ea11beff97','1799774933764404752','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','completed','303','{"headers":{"location":"/thanks","vary":"Accept","content-type":"text/plain; charset=utf-8"},"text":"See Other. Redirecting to /thanks"}','4952315117506'),
('db77a5b7ea90c0a8ff9e1f1b18400ac2','1799774933764404752','1::kCjdyH6MpZwihKfVadELzIgecCsJQ-cz','failed','409','{"headers":{"content-type":"application/x.idempotency-error"},"text":"{\"name\":\"ConflictException\",\"message\":\"Sold out\",\"details\":{},\"http\":{\"type\":\"ConflictException\",\"status\":409,\"response\":{\"message\":\"Sold out\",\"error\":\"Conflict\",\"statusCode\":409}}}"}','4952315118130'),
('e6bf0ffdbb095b8419a845ed5876a26c','1799774933764404752','1::i_0oV3uX4Rif3-_-8-uFPNWF_8CrTWha','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-942DVnwPGjLXPz04d5f5qXVVbEI\""},"base64":"eyJpZCI6IjAwMThiMTI5LTZhNmQtNDhjMi05ZTgyLTIyMThkMDIxYjMxNCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715119072'),
('e9b72b665e403efaafaf5900942b8602','1799774933764404752','1::eRtp7IFZVh6ZU8kW4Hu0648VZhE5BrKw','completed','200','{"headers":{"content-type":"application/x.idempotency-values"},"base64":"eyJpZCI6ImVmNDlhOWY5LTQwMDgtNDhiNi05NzMyLWYwNjkwNmFjMWE1OSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0KeyJpZCI6ImEyYmNiMDFlLTExMTctNDI0Ni1iNDEzLTI1NGFlZDFlN2ZiMCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315118108'),
('ea532515673a62f250840504174d6b19','1799774933764404752','1::hkZWV2qN499WdVHT59Ot62Tv4DqsTOAn','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-5eC0mWl0dqh7eyA/L6/2+eo71Vo\""},"base64":"eyJpZCI6IjA1ZTU1Zjk5LTYwNzMtNDA0Mi1hYTljLWJkZjRjNDZkYzAyNSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117805'),
('ebefa62906963420593303c02b492fc6','1799774933764404752','1::uR7pv3UAG01dgKR1Nc0M3pQbdRgARyTx','completed','200','{"headers":{"content-type":"application/x.idempotency-values"},"text":"{\"id\":\"ab85d618-3f89-4610-a24b-1bd907e6f3eb\",\"at\":{\"$\":\"date\",\"v\":0},\"title\":\"Receipt ab85d618-3f89-4610-a24b-1bd907e6f3eb\"}"}','4952315118003'),
('f300189f7624acff8e6fe8db9bf350d8','1799774933764404752','1::GAz17krUjq-rXMDKGsQbv272csunErgf','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-iehEux3OdyZ+8ikchse8ZAWsya8\""},"base64":"eyJpZCI6ImM4YTBlMzFiLTI1MWQtNDk3YS04YThkLTZjZmNhYWNmMDYyYyIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118981'),
('f4a90a208f800ae4d80227733e24b866','1799774933764404752','1::6C5Z6zkOMdhrt2yR1PT9Dx0lZYSiL-Zz','completed','200','{"headers":{"content-type":"application/x.idempotency-values"},"text":"{\"at\":{\"$\":\"date\",\"v\":0},\"total\":{\"$\":\"bigint\",\"v\":\"18446744073709551616\"},\"missing\":{\"$\":\"undefined\"},\"numbers\":[{\"$\":\"number\",\"v\":\"NaN\"},{\"$\":\"number\",\"v\":\"-Infinity\"}],\"bytes\":[{\"$\":\"buffer\",\"v\":\"AP8=\"},{\"$\":\"bytes\",\"v\":\"AQ==\"}],\"collections\":[{\"$\":\"map\",\"v\":[[1,\"a\"]]},{\"$\":\"set\",\"v\":[\"b\"]}],\"escaped\":{\"$\":\"object\",\"v\":[[\"$\",\"date\"]]},\"self\":{\"$\":\"seen\",\"v\":0}}"}','4952315118125'),
('f65cdc4f474c0ed59bb593c5b3167ae1','1799774933764404752','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-r8EBT3kSMO9bE/+honhtm9PH4To\""},"base64":"eyJpZCI6ImRmMGQyZWE2LTRiY2YtNGNlZS05NmM5LWI3YTJhOTE0YTdjYyIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0=","origin":"1059956520740701815:-8794516483192792550"}','4952315117661'),
('f666b07b85de4137f6ad562aa824dfc9','1799774933764404752','1::rpHCv2dERtKEzQGXOHapTm0rSgi9vEYh','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-YlZ2LtaBQ5oxBFmXlAEJP821RUE\""},"base64":"eyJpZCI6ImY4Mjk1YmQ3LThkY2ItNGNiNS1hZmY4LTg3NDFjNjZlZjk1OSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118722'),
('f85f20e116bffe56b7a52c0f27f1dbcd','1799774933764404752','1::fY5Bn6jTH_eZcistYNUyOB1ngQtqL3Xc','completed','200','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-BtBEW3vdWpa+BOq4u9sXBDaxLVQ\""},"base64":"eyJpZCI6Ijg4NGRjYjVlLTIzMDMtNDI1Ny1iNTExLTVhODZlNGViZDIxNyIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117844'),
('fb16ac373c4582c4d5f7d5416e1bd18b','1799774933764404752','1::yshYjCawOL8a5mJy_mHjXqpsy85oU5uD','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-B6Ernhu0Uv/ZG4BUMmClQB7KiCA\""},"base64":"eyJpZCI6IjAwYmEzZTI5LWU1N2UtNDg1Yi04ZDJjLTNjNmY0OTA3NjU5YiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117256'),
('fc743c4b92216d50220dfe67ba2a9d33','1799774933764404752','1::b1cPdkWtyBT2dKZ68_sloH3FgdBsRXZQ','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-BonlHY5D98PAICOzCH+6nQ9lIpk\""},"base64":"eyJpZCI6IjQyOTViOTU1LTE1NTQtNDc5My1hM2YzLTM3MzAyMGM3MjJhNyIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','1798715118175'),
('fcfbbb582913636b9a5dc7816974fea2','1799774933764404752','1::fWEnV8R9J1Td8qelwzvwZnIY912iHFrF','completed','201','{"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-LtLVLr6We2LVzmBTef/kktAVfRs\""},"base64":"eyJpZCI6Ijg4YmNiODE4LTg3YTAtNGM0OC1hMjVhLTM1NDE0YmJlYjMwYiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}','4952315117294'),
('fd92d932700f5d48baada147bc20323d','1799774933764404752','1::VI8NsZ8KL95yiYU45JyxOfS9zvyoj1bf','completed','201','{"headers":{"content-type":"image/png"},"base64":"AP+A"}','4952315117377');
INSERT INTO "sale" ("id") VALUES
('0018b129-6a6d-48c2-9e82-2218d021b314'),
('00ba3e29-e57e-485b-8d2c-3c6f4907659b'),
('05e55f99-6073-4042-aa9c-bdf4c46dc025'),
('0c94011c-d5aa-4172-acb2-ffe7f6154532'),
('1727856c-8079-4cad-b177-d2f41a5ec6ca'),
('180808df-dc4f-4bcc-a5e1-21de9117afc1'),
('1aebbb6c-e756-49df-b260-a6bc72566e89'),
('1b650b47-bb91-4961-9ccc-e6b9d327cc35'),
('1f715b0b-4efb-43fe-93b1-3a3d384c2a08'),
('24ed8cff-6fa5-4654-a61d-cd45210fd44e'),
('2b8220de-367b-4428-9b78-986bf7deda03'),
('2b93db71-971a-435c-a885-00e19aa5adee'),
('342cdf70-3588-400e-ab64-19d3908ae94a'),
('3a0bd1de-ef63-4879-b008-58e1d7fd76e7'),
('4295b955-1554-4793-a3f3-373020c722a7'),
('46e8d570-3578-4a5e-81a0-9fa676302fc8'),
('4e97ab39-eb19-48fd-be96-9eee4be19ff6'),
('53a2e0f3-c321-4e0c-bfa5-5b81053b14ff'),
('564a9579-e236-4d84-a66d-d037849405e0'),
('5821486e-7da1-4cc1-8461-4eddefe2a39f'),
('5fd76b81-40ef-4d89-ad9b-60b5e4df727b'),
('606bf08e-a3ff-477d-98a7-f8acf8bdbc29'),
('6a1a2f9d-6f88-415f-b931-5e9604475bc8'),
('6f163493-18e7-458d-b7ff-faf0a570198c'),
('6f692bb1-2e10-4c1e-847b-55c538a721a7'),
('79565ff5-f6a6-49db-895d-0165f71dae1a'),
('7b832ff9-83ea-4c2e-96dd-7c885efdead0'),
('83150ff4-af0d-4bf2-9bab-e550ff94347c'),
('884dcb5e-2303-4257-b511-5a86e4ebd217'),
('88bcb818-87a0-4c48-a25a-35414bbeb30b'),
('8d2f39c4-cf3d-40a0-abc4-646e008ce3ed'),
('8d738418-3456-4063-b455-5046ba585c91'),
('8d7c482b-302a-4d0c-b061-75d36cac2fb9'),
('90773686-b05f-4e49-9755-5b505209fd2f'),
('9796f9e1-0534-4398-96e6-c67a1800f538'),
('98deaf02-efe1-4d70-b8fc-713d925d6b22'),
('a2bcb01e-1117-4246-b413-254aed1e7fb0'),
('a58332fc-21dd-4201-9eaa-86b9ee81f3de'),
('ab85d618-3f89-4610-a24b-1bd907e6f3eb'),
('b658a504-363f-4fd0-9970-096e9623d80e'),
('b753e530-f3e8-4461-8067-c457eb7300ea'),
('b7f4161b-88df-4b95-91f9-332838892b04'),
('b9fef338-2e77-4771-9453-642cb3bc418b'),
('c572c84c-971f-41b7-80ee-6572e1b88fe6'),
('c59a8416-a09a-4ceb-83af-4a726d7f7c22'),
('c8a0e31b-251d-497a-8a8d-6cfcaacf062c'),
('cbc84440-741f-4f1c-aada-982aa0ef3169'),
('cbcee94e-a83c-4aae-a4f3-b4b2a88f74d7'),
('cf033d3f-831c-4716-88bc-58b4ac830530'),
('d3bb526c-5c6b-4ec0-9313-c7c958a7ce50'),
('d7b093b1-66e3-465a-8396-13bbe91ee98f'),
('d86f5dcc-c96a-4414-864e-7461e365b550'),
('db636ecd-9618-41fb-997f-36510ae581ca'),
('dca4073a-5f54-4ba5-a9d1-c30e899bd034'),
('df0d2ea6-4bcf-4cee-96c9-b7a2a914a7cc'),
('e0de7149-a91d-449d-8f8b-ad0ac1bfa5e4'),
('e4034cc0-3299-4978-ac08-a287ab81d058'),
('e56e0648-3b5f-4555-bd32-f5cfb2bc7dce'),
('eadce8bf-8482-402b-8ab0-58fa42c3ee26'),
('ed8bb910-7894-491d-aa3e-55f4aecec590'),
('ef49a9f9-4008-48b6-9732-f06906ac1a59'),
('ef9de7b3-a934-4e86-895d-eded9466ec18'),
('f2853856-627e-44b9-8cbb-00662e705508'),
('f3eacf94-d2b6-4b57-b1fa-1133c47c1bcb'),
('f8295bd7-8dcb-4cb5-aff8-8741c66ef959');
-- answers json {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-iRawPWNtP3DISVjcz6AgWccniL0\""},"body":"eyJpZCI6IjNhMGJkMWRlLWVmNjMtNDg3OS1iMDA4LTU4ZTFkN2ZkNzZlNyIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers refusal {"status":409,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"3a-7T2bCUENRcIonDSnHJy4uWZkq3s\""},"body":"eyJtZXNzYWdlIjoiU29sZCBvdXQiLCJlcnJvciI6IkNvbmZsaWN0Iiwic3RhdHVzQ29kZSI6NDA5fQ=="}
-- answers url-encoded {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-B6Ernhu0Uv/ZG4BUMmClQB7KiCA\""},"body":"eyJpZCI6IjAwYmEzZTI5LWU1N2UtNDg1Yi04ZDJjLTNjNmY0OTA3NjU5YiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers raw-body {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-LtLVLr6We2LVzmBTef/kktAVfRs\""},"body":"eyJpZCI6Ijg4YmNiODE4LTg3YTAtNGM0OC1hMjVhLTM1NDE0YmJlYjMwYiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers quoted-key {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-jUUlmDuyLXxij1tXQyQJwyCQUxg\""},"body":"eyJpZCI6IjZmMTYzNDkzLTE4ZTctNDU4ZC1iN2ZmLWZhZjBhNTcwMTk4YyIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers tenant-header {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-7lRGf3GWLUUFgXWrWU1gxGCwTgE\""},"body":"eyJpZCI6ImYyODUzODU2LTYyN2UtNDRiOS04Y2JiLTAwNjYyZTcwNTUwOCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers binary-answer {"status":201,"headers":{"content-type":"image/png"},"body":"AP+A"}
-- answers upload {"status":201,"headers":{"content-type":"image/png"},"body":"AP+A"}
-- answers own-headers {"status":201,"headers":{"content-type":"text/html; charset=utf-8","location":"/receipts/83150ff4-af0d-4bf2-9bab-e550ff94347c","etag":"W/\"1c-foGsOtHKvJvkImuyRJhLaFWubhg\"","x-receipt":"a, b"},"body":"SXQncyBhICJyZWNlaXB0IiBcIGluIEFTQ0lJCg=="}
-- answers no-content {"status":204,"headers":{},"body":""}
-- answers redirect {"status":303,"headers":{"content-type":"text/plain; charset=utf-8","location":"/thanks"},"body":"U2VlIE90aGVyLiBSZWRpcmVjdGluZyB0byAvdGhhbmtz"}
-- answers recorded-5xx {"status":502,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-wU2WfVZk8ZMLDRDtjGCU6VIGXAQ\""},"body":"eyJpZCI6IjU2NGE5NTc5LWUyMzYtNGQ4NC1hNjZkLWQwMzc4NDk0MDVlMCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers webhook {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-bX+pM96z9Zn84xIQbIUFNVEm0cc\""},"body":"eyJpZCI6IjM0MmNkZjcwLTM1ODgtNDAwZS1hYjY0LTE5ZDM5MDhhZTk0YSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers user-with-tenant {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-b4Yvl0S5GkklYawznUiuVDdxPE4\""},"body":"eyJpZCI6ImVhZGNlOGJmLTg0ODItNDAyYi04YWIwLTU4ZmE0MmMzZWUyNiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers user-with-sub {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-z7aM51M7EowAbLJ/yhMVeo//V5U\""},"body":"eyJpZCI6IjVmZDc2YjgxLTQwZWYtNGQ4OS1hZDliLTYwYjVlNGRmNzI3YiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers shared-name {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-3sSVwGVPAeTrg+el4UOYN49BA0I\""},"body":"eyJpZCI6IjZhMWEyZjlkLTZmODgtNDE1Zi1iOTMxLTVlOTYwNDQ3NWJjOCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers second-path {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-8cWZRYlDWgVtIY2DWd130sJZzxc\""},"body":"eyJpZCI6ImI3ZjQxNjFiLTg4ZGYtNGI5NS05MWY5LTMzMjgzODg5MmIwNCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers host-record {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-r8EBT3kSMO9bE/+honhtm9PH4To\""},"body":"eyJpZCI6ImRmMGQyZWE2LTRiY2YtNGNlZS05NmM5LWI3YTJhOTE0YTdjYyIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers listed-host-record {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-U2VDWbbN5lnY2i40gEC6kb2pllM\""},"body":"eyJpZCI6IjRlOTdhYjM5LWViMTktNDhmZC1iZTk2LTllZWU0YmUxOWZmNiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers inherited-record {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-L8csJlhrXUpBCqJM/3Co87fD6gk\""},"body":"eyJpZCI6ImU1NmUwNjQ4LTNiNWYtNDU1NS1iZDMyLWY1Y2ZiMmJjN2RjZSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers every-route {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-dSYsS0dyHA9rT4iGkOGOXOIp7bc\""},"body":"eyJpZCI6ImM1OWE4NDE2LWEwOWEtNGNlYi04M2FmLTRhNzI2ZDdmN2MyMiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers route-parameters {"status":200,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-gj5Frb80UyyRJxhtTDOrbzMKdGQ\""},"body":"eyJpZCI6IjFhZWJiYjZjLWU3NTYtNDlkZi1iMjYwLWE2YmM3MjU2NmU4OSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers version {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-sx0HVSZjEPtTlIuiS9NBcvLf6Ho\""},"body":"eyJpZCI6IjFmNzE1YjBiLTRlZmItNDNmZS05M2IxLTNhM2QzODRjMmEwOCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers second-version {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-FrJiMcp/kLIikv8x/W5uaB4kQXY\""},"body":"eyJpZCI6IjhkMmYzOWM0LWNmM2QtNDBhMC1hYmM0LTY0NmUwMDhjZTNlZCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers unnamed-second-path {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-5eC0mWl0dqh7eyA/L6/2+eo71Vo\""},"body":"eyJpZCI6IjA1ZTU1Zjk5LTYwNzMtNDA0Mi1hYTljLWJkZjRjNDZkYzAyNSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers wildcard {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-Mjq5qIWPEwbLudLUphqE4d+KiyI\""},"body":"eyJpZCI6ImM1NzJjODRjLTk3MWYtNDFiNy04MGVlLTY1NzJlMWI4OGZlNiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers long-name {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-lLU07Q9Q85/CLMqgkYjxL+lTVGc\""},"body":"eyJpZCI6IjUzYTJlMGYzLWMzMjEtNGUwYy1iZmE1LTViODEwNTNiMTRmZiIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers decorated-method {"status":200,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-BtBEW3vdWpa+BOq4u9sXBDaxLVQ\""},"body":"eyJpZCI6Ijg4NGRjYjVlLTIzMDMtNDI1Ny1iNTExLTVhODZlNGViZDIxNyIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers guest {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-iR/KyKcdaRK31Aq4xeX59zYvefo\""},"body":"eyJpZCI6Ijk3OTZmOWUxLTA1MzQtNDM5OC05NmU2LWM2N2ExODAwZjUzOCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers other-header {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-b/8fv2Cs1EFsK9DMs4vBZknCrVw\""},"body":"eyJpZCI6ImRiNjM2ZWNkLTk2MTgtNDFmYi05OTdmLTM2NTEwYWU1ODFjYSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers decorated-class {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-Wv06lYKj8wRCE/5Dblbny8nzs98\""},"body":"eyJpZCI6IjYwNmJmMDhlLWEzZmYtNDc3ZC05OGE3LWY4YWNmOGJkYmMyOSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers unnamed-host {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-IxGXU2FIloRQ0qCvkeQJ+v+N/GQ\""},"body":"eyJpZCI6ImNmMDMzZDNmLTgzMWMtNDcxNi04OGJjLTU4YjRhYzgzMDUzMCIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers router-prefix {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-Gz34I8JChZOtm5b+CQCFxHyo1+o\""},"body":"eyJpZCI6IjhkNzM4NDE4LTM0NTYtNDA2My1iNDU1LTUwNDZiYTU4NWM5MSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers two-router-prefixes {"status":201,"headers":{"content-type":"application/json; charset=utf-8","etag":"W/\"44-11CZ6wEA8qaXhQHnDJXq5E27x/c\""},"body":"eyJpZCI6IjI0ZWQ4Y2ZmLTZmYTUtNDY1NC1hNjFkLWNkNDUyMTBmZDQ0ZSIsImxhYmVsIjoiQsO8Y2hlciDwn5OaIn0="}
-- answers mutation {"data":{"sell":{"__typename":"Receipt","id":"ab85d618-3f89-4610-a24b-1bd907e6f3eb","at":"1970-01-01T00:00:00.000Z","title":"Receipt ab85d618-3f89-4610-a24b-1bd907e6f3eb"}}}
-- answers aliases {"data":{"a":{"id":"7b832ff9-83ea-4c2e-96dd-7c885efdead0"},"b":{"id":"dca4073a-5f54-4ba5-a9d1-c30e899bd034"}}}
-- answers refused-mutation {"errors":[{"message":"Sold out at a6187342-e395-45b4-a778-5452a4f169a2","locations":[{"line":1,"column":12}],"path":["sell"],"extensions":{"code":"INTERNAL_SERVER_ERROR","status":409,"originalError":{"message":"Sold out at a6187342-e395-45b4-a778-5452a4f169a2","error":"Conflict","statusCode":409}}}],"data":null}
-- answers sell [{"id":"6f692bb1-2e10-4c1e-847b-55c538a721a7","label":"Bücher 📚"}]
-- answers stream [{"id":"ef49a9f9-4008-48b6-9732-f06906ac1a59","label":"Bücher 📚"},{"id":"a2bcb01e-1117-4246-b413-254aed1e7fb0","label":"Bücher 📚"}]
-- answers refuse [{"error":{"code":"sold_out","sale":{"id":"cd38c4d1-29a8-47f7-8fb0-0fe5ae1b7204","label":"Bücher 📚"}}}]
-- intents spent "c72f3b2982438e708ad5aa49dfe73b8afbb5a5f9c2aa3db4"
-- intents open "b922f12d4a56051b6a42edb8c6e6f41e41642e2ed2844120"
-- intents approved "4447d5c170b7c80cd4e105c06f031c326824e751ece44680"
-- intents revoked "9172bf69924f97dc261e50f66a24ae2dd48721a692154e95"
-- downstreamKeys call-lost ["57624c333f48fc28265a5dec3a7c1c7e-b981c48a4e54325e"]
-- downstreamKeys calls-lost ["ccb87c88bf5352bce8732c1b44d275a4-b981c48a4e54325e","ccb87c88bf5352bce8732c1b44d275a4-44f48d206c51d9d3"]
-- statuses paid {"operation":"payments","state":"completed","acceptedAt":"2026-12-31T11:05:18.150Z","responseStatus":201,"businessId":"paid","reference":"0c94011c-d5aa-4172-acb2-ffe7f6154532","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"0c94011c-d5aa-4172-acb2-ffe7f6154532"}]}
-- statuses never-sent {"operation":"payments","state":"not_found","recognizedSince":"2026-12-31T11:05:16.885Z"}
-- statuses confirmed {"operation":"payments","state":"completed","acceptedAt":"2026-12-31T11:05:18.716Z","responseStatus":201,"businessId":"confirmed","reference":"f8295bd7-8dcb-4cb5-aff8-8741c66ef959","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"f8295bd7-8dcb-4cb5-aff8-8741c66ef959"},{"name":"charge","authority":"payments","state":"confirmed","key":"9a4645fa6cd89a5f1897e7775ba627dc","reference":"charge-confirmed"}]}
-- statuses declined {"operation":"payments","state":"partial","acceptedAt":"2026-12-31T11:05:18.802Z","responseStatus":201,"businessId":"declined","reference":"cbcee94e-a83c-4aae-a4f3-b4b2a88f74d7","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"cbcee94e-a83c-4aae-a4f3-b4b2a88f74d7"},{"name":"charge","authority":"payments","state":"failed","key":"c86e4846fb4772489ba11d6129c65d29"}]}
-- statuses lost {"operation":"payments","state":"unknown","acceptedAt":"2026-12-31T11:05:19.206Z","responseStatus":201,"businessId":"lost","reference":"2b8220de-367b-4428-9b78-986bf7deda03","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"2b8220de-367b-4428-9b78-986bf7deda03"},{"name":"charge","authority":"payments","state":"unknown","key":"0c767a0eedc7ecd1679c2f4173da5bd8"}]}
-- statuses unsent {"operation":"payments","state":"partial","acceptedAt":"2026-12-31T11:05:19.241Z","responseStatus":201,"businessId":"unsent","reference":"d86f5dcc-c96a-4414-864e-7461e365b550","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"d86f5dcc-c96a-4414-864e-7461e365b550"},{"name":"charge","authority":"payments","state":"pending","key":"f514073567aaaf743ebb54432173a49f"}]}
-- statuses pending {"operation":"payments","state":"partial","acceptedAt":"2026-12-31T11:05:19.596Z","responseStatus":201,"businessId":"pending","reference":"8d7c482b-302a-4d0c-b061-75d36cac2fb9","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"8d7c482b-302a-4d0c-b061-75d36cac2fb9"},{"name":"charge","authority":"payments","state":"pending","key":"68f690d50723c927211ac636388632d2"}]}
-- statuses waiting {"operation":"payments","state":"unknown","acceptedAt":"2026-12-31T11:05:18.853Z","responseStatus":201,"businessId":"waiting","reference":"e4034cc0-3299-4978-ac08-a287ab81d058","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"e4034cc0-3299-4978-ac08-a287ab81d058"},{"name":"payout","authority":"bank","state":"unknown","key":"e540656406bfb2693a479a2fd584532a"}]}
-- statuses settled {"operation":"payments","state":"completed","acceptedAt":"2026-12-31T11:05:18.893Z","responseStatus":201,"businessId":"settled","reference":"f3eacf94-d2b6-4b57-b1fa-1133c47c1bcb","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"f3eacf94-d2b6-4b57-b1fa-1133c47c1bcb"},{"name":"payout","authority":"bank","state":"confirmed","key":"b64b99d199ef7d397d1f40217402115c","reference":"found-by-hand"}]}
-- statuses authorized {"operation":"payments","state":"completed","acceptedAt":"2026-12-31T11:05:18.488Z","responseStatus":201,"businessId":"authorized","reference":"46e8d570-3578-4a5e-81a0-9fa676302fc8","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"46e8d570-3578-4a5e-81a0-9fa676302fc8"}]}
-- statuses under-intent {"operation":"payments","state":"completed","acceptedAt":"2026-12-31T11:05:18.532Z","responseStatus":201,"businessId":"authorized","reference":"b658a504-363f-4fd0-9970-096e9623d80e","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"b658a504-363f-4fd0-9970-096e9623d80e"}]}
-- statuses held {"operation":"reviewed","state":"held","acceptedAt":"2026-12-31T11:05:18.219Z","responseStatus":201,"businessId":"held","reference":"a58332fc-21dd-4201-9eaa-86b9ee81f3de","hold":"open","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"a58332fc-21dd-4201-9eaa-86b9ee81f3de"}]}
-- statuses happened {"operation":"reviewed","state":"completed","acceptedAt":"2026-12-31T11:05:18.286Z","responseStatus":201,"businessId":"happened","reference":"98deaf02-efe1-4d70-b8fc-713d925d6b22","hold":"happened","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"98deaf02-efe1-4d70-b8fc-713d925d6b22"}]}
-- statuses dismissed {"operation":"reviewed","state":"completed","acceptedAt":"2026-12-31T11:05:18.337Z","responseStatus":201,"businessId":"dismissed","reference":"d7b093b1-66e3-465a-8396-13bbe91ee98f","hold":"dismissed","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"d7b093b1-66e3-465a-8396-13bbe91ee98f"}]}
-- statuses in-gap {"operation":"reviewed","state":"held","businessId":"in-gap","hold":"open","effects":[{"name":"local","authority":"local","state":"unknown"}]}
-- statuses rented {"operation":"rentals","state":"completed","acceptedAt":"2026-12-31T11:05:18.170Z","responseStatus":201,"businessId":"rented","reference":"4295b955-1554-4793-a3f3-373020c722a7","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"4295b955-1554-4793-a3f3-373020c722a7"}]}
-- statuses released {"operation":"rentals","state":"completed","acceptedAt":"2026-12-31T11:05:18.185Z","responseStatus":201,"businessId":"released","reference":"5821486e-7da1-4cc1-8461-4eddefe2a39f","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"5821486e-7da1-4cc1-8461-4eddefe2a39f"}]}
-- statuses call-paid {"operation":"calls","state":"completed","acceptedAt":"2026-12-31T11:05:18.585Z","responseStatus":200,"businessId":"call-paid","effects":[{"name":"local","authority":"local","state":"confirmed"},{"name":"a","authority":"payments","state":"confirmed","key":"28f6ba348e2db8a5227fd2ed86d6f842"},{"name":"b","authority":"payments","state":"confirmed","key":"6aecd817e746d6241b1caa0c4ab69dec"}]}
-- statuses call-declined {"operation":"calls","state":"failed","acceptedAt":"2026-12-31T11:05:18.602Z","responseStatus":402,"businessId":"call-declined","effects":[{"name":"local","authority":"local","state":"failed"},{"name":"payments","authority":"payments","state":"failed","key":"863bc21924c8c6c7930d98d8beac02c1"}]}
-- statuses call-lost {"operation":"calls","state":"unknown","acceptedAt":"2026-12-31T11:05:18.615Z","businessId":"call-lost","effects":[{"name":"local","authority":"local","state":"failed"},{"name":"payments","authority":"payments","state":"unknown","key":"57624c333f48fc28265a5dec3a7c1c7e"}]}
-- statuses calls-lost {"operation":"calls","state":"unknown","acceptedAt":"2026-12-31T11:05:18.622Z","businessId":"calls-lost","effects":[{"name":"local","authority":"local","state":"failed"},{"name":"a","authority":"payments","state":"unknown","key":"fa4ab634f33a47cc5adea8b5315fef78"},{"name":"b","authority":"payments","state":"unknown","key":"6fbeca9443a3a05af587b25915ea6061"}]}
-- statuses untold {"operation":"payments","state":"partial","acceptedAt":"2026-12-31T11:05:18.948Z","responseStatus":201,"businessId":"untold","reference":"ed8bb910-7894-491d-aa3e-55f4aecec590","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"ed8bb910-7894-491d-aa3e-55f4aecec590"},{"name":"charge","authority":"payments","state":"failed","key":"6e7d2f9bd2f657e8da52423f6fec7782"}]}
-- statuses followed {"operation":"payments","state":"partial","acceptedAt":"2026-12-31T11:05:18.977Z","responseStatus":201,"businessId":"followed","reference":"c8a0e31b-251d-497a-8a8d-6cfcaacf062c","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"c8a0e31b-251d-497a-8a8d-6cfcaacf062c"},{"name":"charge","authority":"payments","state":"confirmed","key":"c0b9cd94b10b809fd0d9e06332a79879","reference":"charge-followed"},{"name":"ship","authority":"carrier","state":"pending","key":"77727f309533c2ebb25ea4ffa59b9080"}]}
-- statuses delayed {"operation":"payments","state":"partial","acceptedAt":"2026-12-31T11:05:19.031Z","responseStatus":201,"businessId":"delayed","reference":"90773686-b05f-4e49-9755-5b505209fd2f","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"90773686-b05f-4e49-9755-5b505209fd2f"},{"name":"charge","authority":"payments","state":"pending","key":"ffebc1e9fff408de1635b38f15dec176"}]}
-- statuses mistaken {"operation":"payments","state":"partial","acceptedAt":"2026-12-31T11:05:19.066Z","responseStatus":201,"businessId":"mistaken","reference":"0018b129-6a6d-48c2-9e82-2218d021b314","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"0018b129-6a6d-48c2-9e82-2218d021b314"},{"name":"payout","authority":"bank","state":"failed","key":"0927029b335103cb734975f1248a99a0"}]}
-- statuses card-declined {"operation":"cards","state":"partial","acceptedAt":"2026-12-31T11:05:19.104Z","responseStatus":201,"businessId":"card-declined","reference":"b9fef338-2e77-4771-9453-642cb3bc418b","effects":[{"name":"local","authority":"local","state":"confirmed","reference":"b9fef338-2e77-4771-9453-642cb3bc418b"},{"name":"charge","authority":"payments","state":"failed","key":"a679cc5e9ee5cdc0f96e6f4b4dac5aa0"}]}
-- statuses never-ran {"operation":"reviewed","state":"not_found","hold":"never_ran","recognizedSince":"1970-01-01T00:00:00.000Z"}
-- statuses corrected {"operation":"calls","state":"partial","acceptedAt":"2026-12-31T11:05:18.644Z","businessId":"corrected","effects":[{"name":"local","authority":"local","state":"failed"},{"name":"payments","authority":"payments","state":"confirmed","key":"0787a8c86528beb67dd3e5d87c09bb11"}]}
-- decisions paid []
-- decisions confirmed []
-- decisions declined []
-- decisions lost []
-- decisions unsent []
-- decisions pending []
-- decisions waiting []
-- decisions settled [{"kind":"effect_confirmed","by":"Zoë","reason":"Asked the customer's bank","at":"2026-12-31T11:05:18.934Z"}]
-- decisions authorized [{"kind":"authorized","by":"Zoë","reason":"Asked the customer's bank","at":"2026-12-31T11:05:18.518Z"},{"kind":"authorized","by":"Zoë","reason":"Asked the customer's bank","at":"2026-12-31T11:05:18.550Z"},{"kind":"authorized","by":"Zoë","reason":"Asked the customer's bank","at":"2026-12-31T11:05:18.559Z"},{"kind":"authorized","by":"Zoë","reason":"Asked the customer's bank","at":"2026-12-31T11:05:18.563Z"},{"kind":"revoked","by":"Zoë","reason":"Asked the customer's bank","at":"2026-12-31T11:05:18.579Z"}]
-- decisions under-intent []
-- decisions held [{"kind":"held","reason":"The same request arrived again after its record was gone.","at":"2026-12-31T11:05:18.247Z"}]
-- decisions happened [{"kind":"held","reason":"The same request arrived again after its record was gone.","at":"2026-12-31T11:05:18.313Z"},{"kind":"happened","by":"Zoë","reason":"Asked the customer's bank","at":"2026-12-31T11:05:18.410Z"}]
-- decisions dismissed [{"kind":"held","reason":"The same request arrived again after its record was gone.","at":"2026-12-31T11:05:18.381Z"},{"kind":"dismissed","by":"Zoë","reason":"Asked the customer's bank","at":"2026-12-31T11:05:18.420Z"}]
-- decisions in-gap [{"kind":"held","reason":"The request may have run during a span that the database has lost.","at":"2026-12-31T11:05:18.443Z"}]
-- decisions rented []
-- decisions released [{"kind":"released","at":"2026-12-31T11:05:18.207Z"}]
-- decisions call-paid []
-- decisions call-declined []
-- decisions call-lost []
-- decisions calls-lost []
-- decisions untold []
-- decisions followed []
-- decisions delayed []
-- decisions mistaken [{"kind":"effect_failed","by":"sam","reason":"Looked it up","at":"2026-12-31T11:05:19.172Z"}]
-- decisions card-declined []
-- decisions never-ran [{"kind":"held","reason":"The request may have run during a span that the database has lost.","at":"2026-12-31T11:05:18.463Z"},{"kind":"never_ran","by":"Zoë","reason":"Asked the customer's bank","at":"2026-12-31T11:05:18.479Z"}]
-- decisions corrected [{"kind":"effect_failed","by":"sam","reason":"Looked it up","at":"2026-12-31T11:05:18.677Z"},{"kind":"effect_corrected","by":"sam","reason":"It had been recorded that it did not happen.","at":"2026-12-31T11:05:18.702Z"},{"kind":"effect_confirmed","by":"sam","reason":"Looked it up","at":"2026-12-31T11:05:18.702Z"}]
