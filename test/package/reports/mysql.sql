-- CreateIdempotencyRecords1798156800000
-- CreateIdempotencyLedger1798156800001
-- AddIdempotencySettledCalls1798156800002
-- AddIdempotencyCallsAndLinks1798156800003
-- AddIdempotencyCorrections1798156800004
-- CreateIdempotencyLeases1798156800005
-- AddIdempotencySequences1798156800006
-- AddIdempotencyListsAndSearch1798156800007
-- AddIdempotencyOrigins1798156800008

CREATE TABLE `idempotency_decision` (
  `id` varchar(32) NOT NULL,
  `entryId` varchar(32) NOT NULL,
  `position` int NOT NULL,
  `kind` varchar(32) NOT NULL,
  `subject` varchar(32) NULL,
  `author` text NULL,
  `reason` text NULL,
  `decidedAt` bigint NOT NULL,
  INDEX `IDX_04e745c0fb97981f92fc5b1184` (`entryId`),
  PRIMARY KEY (`id`)) ENGINE=InnoDB;

CREATE TABLE `idempotency_effect` (
  `id` varchar(32) NOT NULL,
  `entryId` varchar(32) NOT NULL,
  `position` int NOT NULL,
  `mode` varchar(16) NOT NULL,
  `downstreamKey` varchar(64) NULL,
  `name` varchar(100) NOT NULL,
  `authority` varchar(100) NOT NULL,
  `state` varchar(16) NOT NULL,
  `payload` json NULL,
  `reference` text NULL,
  `referenceTag` bigint NULL,
  `tries` int NOT NULL,
  `token` varchar(32) NULL,
  `dueAt` bigint NULL,
  `createdAt` bigint NOT NULL,
  `firstSentAt` bigint NULL,
  `lastSentAt` bigint NULL,
  `settledAt` bigint NULL,
  `reason` json NULL,
  `failingSince` bigint NULL,
  `settledCallTries` int NULL,
  `settledCallDueAt` bigint NULL,
  `correctableUntil` bigint NULL,
  `payment` int NULL,
  `label` varchar(100) NULL,
  `destination` varchar(32) NULL,
  `sequence` varchar(32) NULL,
  `sequencePosition` bigint NULL,
  `blockedSince` bigint NULL,
  `heldSince` bigint NULL,
  `unverifiedSince` bigint NULL,
  `lookupDueAt` bigint NULL,
  INDEX `IDX_df883e86e3364ba11c38b01c99` (`entryId`),
  INDEX `IDX_8214833d7578e94fa47438670e` (`referenceTag`),
  INDEX `IDX_36ac71f1afe30a38343b405067` (`correctableUntil`),
  INDEX `IDX_2c2ee2649d10f577332ae027db` (`sequence`, `sequencePosition`),
  INDEX `IDX_2d073267f51ebb19d6e0c81c0c` (`name`, `destination`),
  INDEX `IDX_5ac46025cb4b8b87680169778d` (`name`, `lookupDueAt`),
  INDEX `IDX_4ae6f57cd76a42d072422fcf5f` (`name`, `settledAt`),
  INDEX `IDX_1a27f2566ca0515efc6e605f5e` (`name`, `settledCallDueAt`),
  INDEX `IDX_8545d202f677520dd893ac8f80` (`name`, `dueAt`),
  PRIMARY KEY (`id`)) ENGINE=InnoDB;

CREATE TABLE `idempotency_entry` (
  `id` varchar(32) NOT NULL,
  `accountTag` bigint NOT NULL,
  `keyTag` bigint NOT NULL,
  `businessTag` bigint NULL,
  `businessScope` bigint NULL,
  `permit` bigint NULL,
  `referenceTag` bigint NULL,
  `acceptedAt` bigint NOT NULL,
  `retention` bigint NOT NULL,
  `retainUntil` bigint NULL,
  `sweepAt` bigint NULL,
  `attentionSince` bigint NULL,
  `version` int NOT NULL,
  `responseStatus` int NULL,
  `account` text NOT NULL,
  `operation` varchar(100) NOT NULL,
  `businessId` text NULL,
  `reference` text NULL,
  `commitment` varchar(64) NOT NULL,
  `local` varchar(16) NOT NULL,
  `state` varchar(16) NOT NULL,
  `hold` varchar(16) NULL,
  `freeOnRefusal` int NULL,
  `follows` varchar(32) NULL,
  `scope` varchar(128) NULL,
  `originHashes` json NULL,
  `origin` varchar(64) NULL,
  `description` json NULL,
  `alert` varchar(16) NULL,
  `listedAs` varchar(16) NULL,
  `isRelated` int NULL,
  `isIndexed` int NULL,
  `bulkActionAt` bigint NULL,
  INDEX `IDX_ca20adc9a5dbfb140fa71154b2` (`keyTag`),
  INDEX `IDX_a07db71da728ee96833c3e2fc8` (`referenceTag`),
  INDEX `IDX_4ef4268f834984ee9fbd5eecd4` (`sweepAt`),
  INDEX `IDX_84cd7e1588bbb6db62f62ae75f` (`attentionSince`),
  INDEX `IDX_bec4412090f243fd8724300dc0` (`isIndexed`, `acceptedAt`),
  INDEX `IDX_f1b2400377734166ed59824161` (`listedAs`, `attentionSince`),
  INDEX `IDX_c76842b3c99d7979322f602fda` (`operation`, `acceptedAt`),
  INDEX `IDX_9fdbbafee27bd7a0fb0b255abe` (`accountTag`, `acceptedAt`),
  UNIQUE INDEX `IDX_f6e8c7a12e3c2bfd2107fefcf7` (`businessTag`, `businessScope`, `permit`),
  PRIMARY KEY (`id`)) ENGINE=InnoDB;

CREATE TABLE `idempotency_gap` (
  `id` varchar(32) NOT NULL,
  `startsAt` bigint NOT NULL,
  `endsAt` bigint NOT NULL,
  `holdsUndated` int NOT NULL,
  `declaredAt` bigint NOT NULL,
  `declaredBy` text NOT NULL,
  `reason` text NOT NULL,
  `closedAt` bigint NULL,
  `closedBy` text NULL,
  `closingReason` text NULL,
  `correctedAt` bigint NULL,
  PRIMARY KEY (`id`)) ENGINE=InnoDB;

CREATE TABLE `idempotency_horizon` (
  `id` varchar(32) NOT NULL,
  `operation` varchar(100) NOT NULL,
  `recognizedSince` bigint NOT NULL,
  PRIMARY KEY (`id`)) ENGINE=InnoDB;

CREATE TABLE `idempotency_intent` (
  `id` varchar(32) NOT NULL,
  `entryId` varchar(32) NOT NULL,
  `scope` varchar(32) NOT NULL,
  `commitment` varchar(64) NOT NULL,
  `issuedAt` bigint NOT NULL,
  `expiresAt` bigint NOT NULL,
  `spentBy` varchar(32) NULL,
  INDEX `IDX_31616281bbbf22c10819d6ee0e` (`entryId`),
  INDEX `IDX_8bfcd42167e7f54fa325c2f75e` (`spentBy`),
  PRIMARY KEY (`id`)) ENGINE=InnoDB;

CREATE TABLE `idempotency_lease` (
  `id` varchar(32) NOT NULL,
  `owner` varchar(32) NOT NULL,
  `expiresAt` bigint NOT NULL,
  `spentUntil` bigint NULL,
  `isRestored` int NULL,
  PRIMARY KEY (`id`)) ENGINE=InnoDB;

CREATE TABLE `idempotency_record` (
  `id` varchar(32) NOT NULL,
  `accountTag` bigint NOT NULL,
  `fingerprint` varchar(64) NOT NULL,
  `state` varchar(16) NOT NULL,
  `status` int NOT NULL,
  `response` json NULL,
  `originHashes` json NULL,
  `expiresAt` bigint NOT NULL,
  INDEX `IDX_13faccf02d12be9393cad513a8` (`expiresAt`),
  PRIMARY KEY (`id`)) ENGINE=InnoDB;

CREATE TABLE `idempotency_search_term` (
  `entryId` varchar(32) NOT NULL,
  `term` bigint NOT NULL,
  `acceptedAt` bigint NOT NULL,
  INDEX `IDX_eb8ccb65ea9f43965e13c853ee` (`term`, `acceptedAt`, `entryId`),
  PRIMARY KEY (`entryId`, `term`)) ENGINE=InnoDB;

CREATE TABLE `idempotency_sequence` (
  `id` varchar(32) NOT NULL,
  `lastPosition` bigint NOT NULL,
  `usedAt` bigint NOT NULL,
  INDEX `IDX_7d40f23573dd5d48e06df2f309` (`usedAt`),
  PRIMARY KEY (`id`)) ENGINE=InnoDB;
