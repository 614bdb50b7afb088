-- One of each kind of row in the current schema, from 24 March 2025, 18:05 UTC on.
INSERT INTO jid_map VALUES (3, 2);
INSERT INTO message (_id, chat_row_id, from_me, key_id, sender_jid_row_id, timestamp, message_type, text_data) VALUES
  (2, 1, 0, 'BANNER', 0, 1742839500000, 7, NULL),
  (3, 1, 0, 'HELLO', 0, 1742839501000, 0, 'Grüße 👋'),
  (4, 1, 1, 'REPLY', 0, 1742839502000, 0, 'Hello yourself'),
  (5, 1, 0, 'EDIT-ITSELF', 0, 1742839503000, 0, 'at seven'),
  (6, 1, 0, 'REVOKE-ITSELF', 0, 1742839504000, 15, NULL),
  (7, 1, 0, 'PHOTO', 0, 1742839505000, 1, 'the view'),
  (8, 1, 0, 'VOICE', 0, 1742839506000, 2, NULL),
  (9, 1, 1, 'BILL', 0, 1742839507000, 9, 'bill.pdf'),
  (10, 1, 0, 'PLACE', 0, 1742839508000, 5, NULL),
  (11, 1, 0, 'CARD', 0, 1742839509000, 4, 'Eve Card'),
  (12, 1, 1, 'UNSENT', 0, 1742839510000, 0, 'never left'),
  (13, 1, 0, 'NOVEL', 0, 1742839511000, 250, 'of a later release'),
  (14, 2, 1, 'ADDED', 3, 1742839512000, 7, NULL),
  (15, 2, 0, 'MENTION', 3, 1742839513000, 0, '@15550100002 look'),
  (16, 2, 1, 'POLL', 0, 1742839514000, 66, 'Where?'),
  (17, 2, 1, 'ODD', 0, 1742839515000, 7, NULL),
  (18, 3, 0, 'STATUS', 1, 1742839516000, 0, 'gone in a day');
UPDATE message SET status = 13, starred = 1 WHERE _id = 4;
UPDATE message SET status = 5 WHERE _id IN (9, 16);
UPDATE message SET status = 6 WHERE message_type = 7;
UPDATE message SET origin = 1 WHERE _id = 8;

INSERT INTO message_quoted VALUES (4, 'HELLO', 'Grüße 👋');
INSERT INTO message_edit_info VALUES (5, 'EDITED', 1742839560000);
INSERT INTO message_revoked VALUES (6, 'DELETED');
-- The files hold the words "photo", "voice" and "bill".
INSERT INTO message_media (message_row_id, file_path, mime_type, file_length, file_hash, media_name, media_duration) VALUES
  (7, 'Media/WhatsApp Images/IMG-1.jpg', 'image/jpeg', 5, 'VcZND81vnV98goCThX4/39poR4u06b0k1IHvORx4BOg=', 'f00.jpg', 0),
  (8, 'Media/WhatsApp Voice Notes/202513/PTT-1.opus', 'audio/ogg; codecs=opus', 5, 'xX1+kgGXCLYUyQ+jaFzWRPVDpgFT+5nsm2fDgaJF+yo=', NULL, 3),
  (9, 'Media/WhatsApp Documents/Sent/bill.pdf', 'application/pdf', 4, 'YjIQFnVTk5yH7YxfK/4LPgaE4Sw6PdJRNhPE5nJjtaE=', 'bill.pdf', 0);
INSERT INTO message_location VALUES (10, 38.7, -9.1, 'Castle', 'Hill 1');
INSERT INTO message_vcard VALUES (1, 11, 'BEGIN:VCARD' || char(10) || 'FN:Eve Card' || char(10) || 'END:VCARD');
INSERT INTO message_system VALUES (2, 67), (14, 12), (17, 999);
INSERT INTO message_system_chat_participant VALUES (14, 1);
INSERT INTO message_mentions VALUES (1, 15, 1);
INSERT INTO message_forwarded VALUES (15, 1);
INSERT INTO message_poll VALUES (16, 1);
INSERT INTO message_poll_option VALUES (1, 16, 'Hills'), (2, 16, 'Coast');
INSERT INTO message_add_on VALUES (1, 4, 0, 0, 1742839561000, 1), (2, 16, 0, 3, 1742839562000, 2), (3, 16, 1, 0, 1742839563000, 2);
INSERT INTO message_add_on_reaction VALUES (1, '👍', 1742839561000);
INSERT INTO message_add_on_poll_vote_selected_option VALUES (1, 2, 2), (2, 3, 2);
INSERT INTO call_log (jid_row_id, from_me, call_id, timestamp, video_call, duration, call_result, call_creator_device_jid_row_id)
  VALUES (1, 1, 'call:CALL', 1742839517000, 1, 75, 5, 6);
