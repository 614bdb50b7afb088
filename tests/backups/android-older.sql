-- The schema until 2022, beside an empty `message`.
CREATE TABLE messages (_id INTEGER PRIMARY KEY, key_remote_jid TEXT, key_from_me INTEGER, key_id TEXT,
  timestamp INTEGER, media_wa_type TEXT, data TEXT, remote_resource TEXT, status INTEGER DEFAULT 0,
  media_mime_type TEXT, media_size INTEGER, media_name TEXT, media_caption TEXT, media_hash TEXT,
  thumb_image TEXT, latitude REAL, longitude REAL, quoted_row_id INTEGER, mentioned_jids TEXT,
  starred INTEGER, forwarded INTEGER, edit_version INTEGER, needs_push INTEGER,
  received_timestamp INTEGER DEFAULT 0, read_device_timestamp INTEGER);
CREATE TABLE messages_quotes (_id INTEGER PRIMARY KEY, key_id TEXT, data TEXT);

INSERT INTO messages (_id, key_remote_jid, key_from_me, key_id, timestamp, media_wa_type, data, remote_resource) VALUES
  (1, '-1', 0, '-1', 0, '-1', NULL, NULL),
  (2, '15550100002@s.whatsapp.net', 0, 'HELLO', 1742839501000, '0', 'Grüße 👋', ''),
  (3, '15550100002@s.whatsapp.net', 1, 'REPLY', 1742839502000, '0', 'Hello yourself', NULL),
  (4, '15550100002@s.whatsapp.net', 0, 'DELETED', 1742839504000, '15', NULL, ''),
  (5, '15550100002@s.whatsapp.net', 0, 'PHOTO', 1742839505000, '1', NULL, ''),
  (6, '15550100002@s.whatsapp.net', 0, 'PLACE', 1742839508000, '5', NULL, ''),
  (7, '15550100002@s.whatsapp.net', 0, 'CARD', 1742839509000, '4', 'BEGIN:VCARD' || char(10) || 'FN:Eve Card', ''),
  (8, '15550100077-1500000000@g.us', 1, 'TITLE', 1742839512000, '0', 'Hiking 2019', '15550100077@s.whatsapp.net'),
  (9, '15550100077-1500000000@g.us', 0, 'MENTION', 1742839513000, '0', '@15550100002 look', '15550100077@s.whatsapp.net');
INSERT INTO messages_quotes VALUES (7, 'HELLO', 'Grüße 👋');
UPDATE messages SET status = -1 WHERE _id = 1;
UPDATE messages SET status = 13, starred = 1, quoted_row_id = 7 WHERE _id = 3;
UPDATE messages SET edit_version = 7 WHERE _id = 4;
-- The blob is a java.io.File with the path Media/WhatsApp Images/IMG-1.jpg.
UPDATE messages SET media_mime_type = 'image/jpeg', media_size = 5, media_caption = 'the view',
  media_hash = 'VcZND81vnV98goCThX4/39poR4u06b0k1IHvORx4BOg=',
  thumb_image = x'aced00057372000c6a6176612e696f2e46696c65042da4450e0de4ff0300014c00047061746871007e0002787074001f4d656469612f576861747341707020496d616765732f494d472d312e6a70677702002f78'
  WHERE _id = 5;
UPDATE messages SET latitude = 38.7, longitude = -9.1, media_name = 'Castle' || char(10) || 'Hill 1' WHERE _id = 6;
UPDATE messages SET status = 6, media_size = 1 WHERE _id = 8;
UPDATE messages SET mentioned_jids = '15550100002@s.whatsapp.net', forwarded = 1 WHERE _id = 9;
