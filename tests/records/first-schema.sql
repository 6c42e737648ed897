-- The demo, as recorded with only the first migration.
BEGIN TRANSACTION;
CREATE TABLE "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);
INSERT INTO "_sqlite_migrations" VALUES(1,'records','m001_exams','2027-01-02 07:05:33.774256+00:00');
CREATE TABLE "endings" (
   "id" INTEGER PRIMARY KEY,
   "exam_id" TEXT NOT NULL REFERENCES "exams"("id"),
   "time_s" REAL NOT NULL,
   "status" TEXT,
   "reason" TEXT
);
INSERT INTO "endings" VALUES(1,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',38.0,'finished','withdrawn');
CREATE TABLE "exams" (
   "id" TEXT PRIMARY KEY,
   "started_at" TEXT,
   "origin" TEXT,
   "software" TEXT,
   "pack" TEXT,
   "backend" TEXT,
   "precision" TEXT,
   "grades" TEXT
);
INSERT INTO "exams" VALUES('c9cbba42-42b2-4041-b2b6-bd00d8413aeb','2027-01-02T07:05:34+00:00','simulated','0.1.0','starter-7bae5d6f2c85','cpu','int8','{"regions": "experimental", "stations": "off", "polyp": "experimental", "neoplasia": "off", "barretts": "off"}');
CREATE TABLE "findings" (
   "id" INTEGER PRIMARY KEY,
   "exam_id" TEXT NOT NULL REFERENCES "exams"("id"),
   "time_s" REAL NOT NULL,
   "number" INTEGER,
   "label" TEXT,
   "score" REAL,
   "box" TEXT,
   "region" TEXT
);
INSERT INTO "findings" VALUES(1,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',13.9,1,'polyp',6.40854060649871826171e-01,'[0.2436161567765262, 0.6010942189250289, 0.3509220703423684, 0.7348964308041405]','antrum');
CREATE TABLE "gaps" (
   "id" INTEGER PRIMARY KEY,
   "exam_id" TEXT NOT NULL REFERENCES "exams"("id"),
   "time_s" REAL NOT NULL,
   "duration_s" REAL,
   "cause" TEXT
);
CREATE TABLE "photos" (
   "id" INTEGER PRIMARY KEY,
   "exam_id" TEXT NOT NULL REFERENCES "exams"("id"),
   "time_s" REAL NOT NULL,
   "region" TEXT,
   "finding" INTEGER,
   "box" TEXT,
   "file" TEXT,
   "sha256" TEXT
);
INSERT INTO "photos" VALUES(1,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',2.56666666666666642981e+00,'oesophagus',NULL,NULL,'photos/c9cbba42-42b2-4041-b2b6-bd00d8413aeb/oesophagus-00db85c2.jpg','00db85c28973f474af002f1a4964d80992a2804a1334a42606d05d9111b38733');
INSERT INTO "photos" VALUES(2,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',7.1,'body',NULL,NULL,'photos/c9cbba42-42b2-4041-b2b6-bd00d8413aeb/body-d00db560.jpg','d00db5601d14ec2b936b711414a8a0596fead988d964850cbae895ca9f95e7bd');
INSERT INTO "photos" VALUES(3,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',13.6,'antrum',NULL,NULL,'photos/c9cbba42-42b2-4041-b2b6-bd00d8413aeb/antrum-26951932.jpg','269519324950f9b4b9ef006b96a0b74de35fa81113abb631a2076502635998eb');
INSERT INTO "photos" VALUES(4,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',13.9,NULL,1,'[0.2436161567765262, 0.6010942189250289, 0.3509220703423684, 0.7348964308041405]','photos/c9cbba42-42b2-4041-b2b6-bd00d8413aeb/finding-1-f534e7b1.jpg','f534e7b132efae21757398cd2dab63a81634a4f03024fd997613c8d5d250035c');
INSERT INTO "photos" VALUES(5,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',1.43999999999999985789e+01,NULL,1,'[0.22608837050500372, 0.5959910140695589, 0.36896679525039866, 0.7672685728496669]','photos/c9cbba42-42b2-4041-b2b6-bd00d8413aeb/finding-1-ba12245d.jpg','ba12245da75dfd9ca03a51123aeedd2a559d963133303bf3946544b94cde9e51');
INSERT INTO "photos" VALUES(6,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',1.51333333333333328596e+01,NULL,1,'[0.21276574527162986, 0.6218466617096948, 0.3773325501819396, 0.8243516668654981]','photos/c9cbba42-42b2-4041-b2b6-bd00d8413aeb/finding-1-41958168.jpg','41958168bd6934b7fc3cb9d0cf525ee800a0af466c0c437d5a1141c58a75b483');
INSERT INTO "photos" VALUES(7,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',23.4,'incisura',NULL,NULL,'photos/c9cbba42-42b2-4041-b2b6-bd00d8413aeb/incisura-d5c59fb8.jpg','d5c59fb81290d8d7e8efa8f7b33ddbd3bbef4f8236fbcc7f094cd68a0c77a4d5');
INSERT INTO "photos" VALUES(8,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',2.75666666666666664302e+01,'body-retroflexed',NULL,NULL,'photos/c9cbba42-42b2-4041-b2b6-bd00d8413aeb/body-retroflexed-328e98b5.jpg','328e98b527153cf6fd1662876b79823ac3723973a9cc27cdff1e614da00bbb05');
CREATE TABLE "progress" (
   "id" INTEGER PRIMARY KEY,
   "exam_id" TEXT NOT NULL REFERENCES "exams"("id"),
   "time_s" REAL NOT NULL
);
INSERT INTO "progress" VALUES(1,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',5.0);
INSERT INTO "progress" VALUES(2,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',10.0);
INSERT INTO "progress" VALUES(3,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',15.0);
INSERT INTO "progress" VALUES(4,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',20.0);
INSERT INTO "progress" VALUES(5,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',25.0);
INSERT INTO "progress" VALUES(6,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',30.0);
INSERT INTO "progress" VALUES(7,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',35.0);
CREATE TABLE "sites" (
   "id" INTEGER PRIMARY KEY,
   "exam_id" TEXT NOT NULL REFERENCES "exams"("id"),
   "time_s" REAL NOT NULL,
   "level" TEXT,
   "name" TEXT,
   "state" TEXT
);
INSERT INTO "sites" VALUES(1,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',0.0,'region','pharynx','not_assessed');
INSERT INTO "sites" VALUES(2,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',0.0,'region','oesophagus','not_seen');
INSERT INTO "sites" VALUES(3,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',0.0,'region','fundus','not_seen');
INSERT INTO "sites" VALUES(4,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',0.0,'region','body','not_seen');
INSERT INTO "sites" VALUES(5,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',0.0,'region','body-retroflexed','not_seen');
INSERT INTO "sites" VALUES(6,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',0.0,'region','incisura','not_seen');
INSERT INTO "sites" VALUES(7,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',0.0,'region','antrum','not_seen');
INSERT INTO "sites" VALUES(8,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',0.0,'region','duodenum','not_assessed');
INSERT INTO "sites" VALUES(31,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',2.56666666666666642981e+00,'region','oesophagus','seen');
INSERT INTO "sites" VALUES(32,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',7.1,'region','body','seen');
INSERT INTO "sites" VALUES(33,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',13.6,'region','antrum','seen');
INSERT INTO "sites" VALUES(34,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',23.4,'region','incisura','seen');
INSERT INTO "sites" VALUES(35,'c9cbba42-42b2-4041-b2b6-bd00d8413aeb',2.75666666666666664302e+01,'region','body-retroflexed','seen');
CREATE UNIQUE INDEX "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");
CREATE INDEX "idx_sites_exam_id"
    ON "sites" ("exam_id");
CREATE INDEX "idx_findings_exam_id"
    ON "findings" ("exam_id");
CREATE INDEX "idx_photos_exam_id"
    ON "photos" ("exam_id");
CREATE INDEX "idx_gaps_exam_id"
    ON "gaps" ("exam_id");
CREATE INDEX "idx_progress_exam_id"
    ON "progress" ("exam_id");
CREATE INDEX "idx_endings_exam_id"
    ON "endings" ("exam_id");
CREATE TRIGGER exams_no_update before update on exams begin select raise(abort, 'the record is append-only'); end;
CREATE TRIGGER exams_no_delete before delete on exams begin select raise(abort, 'the record is append-only'); end;
CREATE TRIGGER sites_no_update before update on sites begin select raise(abort, 'the record is append-only'); end;
CREATE TRIGGER sites_no_delete before delete on sites begin select raise(abort, 'the record is append-only'); end;
CREATE TRIGGER findings_no_update before update on findings begin select raise(abort, 'the record is append-only'); end;
CREATE TRIGGER findings_no_delete before delete on findings begin select raise(abort, 'the record is append-only'); end;
CREATE TRIGGER photos_no_update before update on photos begin select raise(abort, 'the record is append-only'); end;
CREATE TRIGGER photos_no_delete before delete on photos begin select raise(abort, 'the record is append-only'); end;
CREATE TRIGGER gaps_no_update before update on gaps begin select raise(abort, 'the record is append-only'); end;
CREATE TRIGGER gaps_no_delete before delete on gaps begin select raise(abort, 'the record is append-only'); end;
CREATE TRIGGER progress_no_update before update on progress begin select raise(abort, 'the record is append-only'); end;
CREATE TRIGGER progress_no_delete before delete on progress begin select raise(abort, 'the record is append-only'); end;
CREATE TRIGGER endings_no_update before update on endings begin select raise(abort, 'the record is append-only'); end;
CREATE TRIGGER endings_no_delete before delete on endings begin select raise(abort, 'the record is append-only'); end;
COMMIT;
