package wire

import (
	"slices"

	"github.com/halfway/halfway/api"
)

// Check refuses what [Half] lets through and a gateway would not, for a half that
// must be accepted while no gateway can be asked.
func Check(half api.Half) error {
	half.Body, half.Messages = []byte(Body(new(half.OwnMessage()))), slices.Clone(half.Messages)
	for i := range half.Messages {
		half.Messages[i].Body = []byte(Body(&half.Messages[i]))
	}
	_, err := half.Check()
	return err
}
