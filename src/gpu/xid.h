/* xid.h: what the driver's Xid errors say about a card. */
#pragma once

/* In a few words, what is wrong with the card; NULL if the Xid is an application's fault, or harmless. */
const char *tess_xid_hardware_fault(unsigned xid);
