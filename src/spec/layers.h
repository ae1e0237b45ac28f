/* layers.h - making one tree of a managed cluster's file, its defaults and the files that they name
 *
 * These change the tree before it is read against its keys, and pass over whatever has the wrong
 * shape, so that the reading can say what is wrong. New values belong to `document`.
 */
#pragma once

#include "spec/document.h"

/* Replaces cloud_init_file by cloud_init, key_files by keys, and so on. */
bool layers_inline_files(Document *document, Error **err);

/* Borrows from `defaults`, which must outlive the document. */
bool layers_merge(Document *document, const Document *defaults, Error **err);

/* Makes each TODO pending and takes out the lists of notes, adding a line for each to *marks. */
void layers_take_marks(Document *document, char ***marks);

/* Likewise for the way to the cloud, which the site's defaults usually give. */
void layers_excuse_access(Document *document, char ***marks);
