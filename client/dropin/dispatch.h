#ifndef CUJIT_CLIENT_DROPIN_DISPATCH_H_
#define CUJIT_CLIENT_DROPIN_DISPATCH_H_

// Where every stub leads, with its Function in r11 and the caller's registers and stack untouched.
// It is the library's to jump to, and not a function to call.
extern "C" void cujit_enter();

#endif  // CUJIT_CLIENT_DROPIN_DISPATCH_H_
